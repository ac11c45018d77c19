//! The adapter for Rust: see ../typed.h.

use snapbus::{Key, Reader, Slot, Writer};
use std::cell::RefCell;
use std::ffi::{c_char, CStr};

type Words = [u64; 8];

thread_local! {
    static SLOT: RefCell<Option<Slot<'static, Words>>> = const { RefCell::new(None) };
    static KEY: RefCell<Option<Key<'static, Words>>> = const { RefCell::new(None) };
}

#[no_mangle]
unsafe extern "C" fn rust_open_sender(bus: *const c_char) {
    let writer = Writer::open(CStr::from_ptr(bus).to_str().ok(), Default::default());
    let writer = Box::leak(Box::new(writer.unwrap()));
    SLOT.set(Some(writer.declare("value", Default::default()).unwrap()));
}

#[no_mangle]
unsafe extern "C" fn rust_open_receiver(bus: *const c_char) {
    let reader = Reader::open(CStr::from_ptr(bus).to_str().ok());
    let reader = Box::leak(Box::new(reader.unwrap()));
    KEY.set(Some(reader.key("value").unwrap()));
}

#[no_mangle]
extern "C" fn rust_write_many(value: &Words, count: u64) {
    SLOT.with_borrow(|slot| {
        let slot = slot.as_ref().unwrap();
        for _ in 0..count {
            slot.publish(value).unwrap();
        }
    });
}

#[no_mangle]
extern "C" fn rust_read_many(count: u64, number: u64) -> bool {
    KEY.with_borrow_mut(|key| {
        let key = key.as_mut().unwrap();
        (0..count).all(|_| {
            let words = key.read().unwrap().unwrap();
            words[0] == number && words[7] == number + 7
        })
    })
}
