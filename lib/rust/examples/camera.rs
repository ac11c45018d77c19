//! Publishes a VGA frame with its sensor's time, and reads it. Neither side copies the frame.

use snapbus::{Reader, Shared, Writer};
use std::time::Duration;

type Image = [[[u8; 3]; 640]; 480];

fn main() -> snapbus::Result<()> {
    let writer = Writer::open(None, Default::default())?;
    let camera = writer.declare::<Image>("camera", Default::default())?;
    let exposed = snapbus::now() - Duration::from_millis(20);
    let expose = |image: &mut Image| image.as_flattened_mut().fill([200, 100, 50]);
    let frame = writer.frame()?.set_time(exposed);
    frame.put_in_place(&camera, expose).commit()?;

    let reader = Reader::open(None)?;
    let mut camera = reader.key::<Image>("camera")?;
    camera.prefault()?;
    let sum_of_red =
        |pixels: Shared<[u8; 3]>| pixels.iter().map(|[red, ..]| u64::from(red)).sum::<u64>();
    if let Some((red, info)) = camera.read_in_place(sum_of_red)? {
        let age = snapbus::now() - info.time();
        println!("red is {}, {} ms old", red / (640 * 480), age.as_millis());
    }
    Ok(())
}
