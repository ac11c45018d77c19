//! The adapter for Rust: see ../typed.h.

use snapbus::{ErrorKind, Event, Feed, Key, OnGap, Reader, Slot, Writer};
use std::cell::RefCell;
use std::ffi::{c_char, CStr};
use std::time::Duration;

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

/// The feed, and whether its events bring it to a state.
static mut FEED: Option<(Feed<'static>, bool)> = None;

#[no_mangle]
unsafe extern "C" fn rust_open_feed(bus: *const c_char) {
    let reader = Reader::open(CStr::from_ptr(bus).to_str().ok());
    let reader = Box::leak(Box::new(reader.unwrap()));
    FEED = Some((
        reader.feed(&[], OnGap::Report, Default::default()).unwrap(),
        false,
    ));
}

/// # Safety
/// One thread makes all the calls.
#[no_mangle]
unsafe extern "C" fn rust_poll_feed(value: &mut Words, mended: &mut u64) -> bool {
    let shared = &raw mut FEED;
    let (feed, is_mending) = (*shared).as_mut().unwrap();
    loop {
        match feed.next(Duration::ZERO) {
            Ok(Some(Event::Put(put))) if !*is_mending => {
                *value = put.value().unwrap();
                return true;
            }
            Ok(Some(Event::State | Event::Gap(_))) => *is_mending = true,
            Ok(Some(Event::End(end))) if *is_mending => {
                (*mended, *is_mending) = (end.position.generation, false);
                return false;
            }
            Ok(Some(_)) => {}
            Ok(None) => return false,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            Err(error) => panic!("{error}"),
        }
    }
}
