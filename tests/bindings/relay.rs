//! As relay.cpp.

use snapbus::{Reader, Value, Writer};
use std::ffi::c_char;

#[derive(Value, Clone, Copy, PartialEq)]
#[repr(i16)]
enum Mode {
    #[snapbus(name = "down")]
    Down = -1,
    #[snapbus(name = "idle")]
    #[allow(dead_code)]
    Idle,
    #[snapbus(name = "fault")]
    Fault = 9,
}

#[derive(Value, Clone, Copy)]
#[repr(C)]
struct Point {
    x: f32,
    seen: bool,
}

#[derive(Value, Clone, Copy)]
#[repr(C)]
struct Sample {
    id: u8,
    t: u64,
    mode: Mode,
    name: [c_char; 5],
    corners: [Point; 2],
    grid: [[i8; 3]; 2],
}

#[derive(Value, Clone)]
#[repr(C)]
struct Cloud {
    t: u64,
    id: u8,
    points: Vec<[f32; 3]>,
}

fn get<T: Value + Clone>(reader: &Reader, key: String) -> snapbus::Result<T> {
    Ok(reader.key::<T>(&key)?.read()?.expect("a value").clone())
}

fn main() -> snapbus::Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let (from, to) = (&arguments[1], &arguments[2]);
    let reader = Reader::open(None)?;
    let mut sample: Sample = get(&reader, format!("{from}/sample"))?;
    let mut cloud: Cloud = get(&reader, format!("{from}/cloud"))?;
    sample.t += u64::from(sample.id);
    sample.mode = if sample.mode == Mode::Down {
        Mode::Fault
    } else {
        Mode::Down
    };
    sample.name[0] += 1;
    sample.corners[1].seen ^= true;
    sample.grid[1][0] -= 1;
    cloud
        .points
        .push([sample.corners[1].x, cloud.id.into(), cloud.points[0][2]]);

    let writer = Writer::connect(None, Default::default())?;
    let samples = writer.declare(&format!("{to}/sample"), Default::default())?;
    let clouds = writer.declare(&format!("{to}/cloud"), Default::default())?;
    writer
        .frame()?
        .put(&samples, &sample)
        .put(&clouds, &cloud)
        .commit()?;
    writer.flush()
}
