// Each test program uses a part of this.
#![allow(dead_code)]

use snapbus::{Reader, Value, Writer};

/// A bus of this test's own, which is removed afterwards.
pub struct Bus(pub String);

impl Bus {
    pub fn new(test: &str) -> Self {
        Self(format!("rust-{test}-{}", std::process::id()))
    }

    pub fn open(&self) -> (Writer, Reader) {
        let writer = Writer::open(Some(&self.0), Default::default()).unwrap();
        (writer, Reader::open(Some(&self.0)).unwrap())
    }
}

impl Drop for Bus {
    fn drop(&mut self) {
        Writer::remove(Some(&self.0)).unwrap();
    }
}

pub fn put<T: Value>(writer: &Writer, key: &str, value: T) {
    let slot = writer.declare(key, Default::default()).unwrap();
    slot.publish(&value).unwrap();
}
