//! Closes one producer whose commit is applied and one whose commit is refused.

use snapbus::{Result, Writer};

fn publish_and_finish(key: &str) -> Result<()> {
    let writer = Writer::connect(None, Default::default()).unwrap();
    let slot = writer.declare(key, Default::default()).unwrap();
    slot.publish(&7u8).unwrap();
    drop(slot);
    writer.finish()
}

fn main() {
    let holder = Writer::connect(None, Default::default()).unwrap();
    let claim = holder.frame().unwrap().claim("taken", Default::default());
    claim.commit().unwrap();
    publish_and_finish("free").unwrap();
    let refusal = publish_and_finish("taken").unwrap_err();
    println!("error {}, lost {}", refusal.code, refusal.lost);
}
