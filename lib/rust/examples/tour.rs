use snapbus::{Group, Reader, Value, Writer};
use std::time::Duration;

#[derive(Value, Debug)]
#[repr(u8)]
enum Mode {
    Idle,
    Driving,
}

#[derive(Value)]
#[repr(C)]
struct Scan {
    turn: u64,
    ranges: Vec<f32>,
}

fn main() -> snapbus::Result<()> {
    let writer = Writer::open(None, Default::default())?;
    let mode = writer.declare("robot/mode", Default::default())?;
    let scan = writer.declare("robot/scan", Default::default())?;
    mode.publish(&Mode::Idle)?;
    let ranges = vec![1.5, 2.5];
    let frame = writer.frame()?.put(&mode, &Mode::Driving);
    frame.put(&scan, &Scan { turn: 7, ranges }).commit()?;

    let reader = Reader::open(None)?;
    let mut watch = reader.watch(&["robot/*"], Default::default())?;
    let mode = reader.key::<Mode>("robot/mode")?;
    let scan = reader.key::<Scan>("robot/scan")?;
    let mut both = Group::new((mode, scan));
    watch.wait(Duration::from_secs(1))?;
    if let (Some(mode), Some(scan)) = both.read()? {
        println!("{mode:?}, with {} ranges", scan.ranges.len());
    }
    Ok(())
}
