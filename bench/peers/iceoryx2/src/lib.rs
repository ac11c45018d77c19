//! iceoryx2 for snapbus-bench: its blackboard or its publish-subscribe, and its events for sleeping.
//!
//! One thread of one process calls these functions, with values of the size that it opened with.
#![allow(clippy::missing_safety_doc, static_mut_refs)]

mod feed;

use iceoryx2::port::{listener::Listener, notifier::Notifier};
use iceoryx2::prelude::*;
use std::any::Any;
use std::ffi::{c_char, CStr};
use std::hint::black_box;
use std::ptr::copy_nonoverlapping;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;
type Wait = Option<Listener<ipc::Service>>;

/// Each closure is a whole loop, so that iceoryx2's calls are inlined into it.
#[derive(Default)]
struct Ends {
    write: Option<Box<dyn FnMut(*const u64, u64)>>,
    receive: Option<Box<dyn FnMut(*mut u64, &mut Wait) -> *const u64>>,
    read: Option<Box<dyn FnMut(*mut u64, u64, u64)>>,
    notifier: Option<Notifier<ipc::Service>>,
    listener: Wait,
    kept: Vec<Box<dyn Any>>,
}

static mut ENDS: Option<Ends> = None;

fn wait(listener: &mut Wait) {
    if let Some(listener) = listener {
        listener.blocking_wait(|_| ()).expect("wait");
    }
}

fn open_node(directory: &CStr, name: &str) -> Outcome<Node<ipc::Service>> {
    set_log_level(LogLevel::Error);
    let mut config = Config::default();
    config
        .global
        .set_root_path(&Path::new(directory.to_bytes())?);
    config.global.prefix = FileName::new(format!("snapbus-{name}.").as_bytes())?;
    let node = NodeBuilder::new()
        .config(&config)
        .signal_handling_mode(SignalHandlingMode::Disabled)
        .create::<ipc::Service>()?;
    Ok(node)
}

fn open_blackboard<const WORDS: usize>(
    ends: &mut Ends,
    node: &Node<ipc::Service>,
    name: &ServiceName,
    sender: bool,
    loops: bool,
) -> Outcome<()> {
    let builder = node.service_builder(name);
    if sender {
        let service = builder
            .blackboard_creator::<u64>()
            .add(0, [0u64; WORDS])
            .create()?;
        let writer = service.writer_builder().create()?;
        let entry = writer.entry::<[u64; WORDS]>(&0)?;
        if loops {
            ends.write = Some(Box::new(move |value, count| {
                for _ in 0..count {
                    entry.update_with_copy(unsafe { *black_box(value).cast() });
                }
            }));
        } else {
            // The value goes straight into a cell that was loaned before the clock started.
            let mut loan = Some(entry.loan_uninit());
            ends.write = Some(Box::new(move |value, _| unsafe {
                let mut cell = loan.take().unwrap_unchecked();
                copy_nonoverlapping(value, cell.value_mut().as_mut_ptr().cast(), WORDS);
                loan = Some(cell.assume_init_and_update().loan_uninit());
            }));
        }
        ends.kept.push(Box::new((writer, service)));
        return Ok(());
    }
    let service = builder.blackboard_opener::<u64>().open()?;
    let reader = service.reader_builder().create()?;
    let entry = reader.entry::<[u64; WORDS]>(&0)?;
    let mut last = Box::new(entry.get());
    ends.receive = Some(Box::new(move |_, listener| loop {
        while entry.is_up_to_date(&last) {
            wait(listener);
        }
        let before = last[0];
        *last = entry.get();
        if last[0] != before {
            return last.as_ptr();
        }
    }));
    let entry = reader.entry::<[u64; WORDS]>(&0)?;
    ends.read = Some(Box::new(move |_, count, number| {
        for _ in 0..count {
            let value = entry.get();
            let words = black_box(&*value);
            assert!(words[0] == number && words[WORDS - 1] == number + WORDS as u64 - 1);
        }
    }));
    ends.kept.push(Box::new((reader, service)));
    Ok(())
}

fn open_publish_subscribe(
    ends: &mut Ends,
    node: &Node<ipc::Service>,
    name: &ServiceName,
    sender: bool,
    (words, touched): (usize, usize),
) -> Outcome<()> {
    let service = node
        .service_builder(name)
        .publish_subscribe::<[u64]>()
        .payload_alignment(Alignment::new(64).ok_or("alignment")?)
        .max_publishers(1)
        .max_subscribers(1)
        .history_size(0)
        .subscriber_max_buffer_size(1)
        .enable_safe_overflow(true)
        .open_or_create()?;
    if sender {
        let publisher = service
            .publisher_builder()
            .initial_max_slice_len(words)
            .create()?;
        // Each sample is loaned before the clock starts, as in iceoryx2's own benchmark.
        let mut loan = Some(publisher.loan_slice_uninit(words)?);
        ends.write = Some(Box::new(move |value, _| unsafe {
            let mut sample = loan.take().unwrap_unchecked();
            copy_nonoverlapping(value, sample.payload_mut().as_mut_ptr().cast(), touched);
            sample.assume_init().send().expect("send");
            loan = Some(publisher.loan_slice_uninit(words).expect("loan"));
        }));
    } else {
        let subscriber = service.subscriber_builder().create()?;
        // The last sample is given back before the wait, so that this is not timed.
        let mut held = None;
        ends.receive = Some(Box::new(move |value, listener| loop {
            drop(held.take());
            if let Some(sample) = subscriber.receive().expect("receive") {
                unsafe { copy_nonoverlapping(sample.payload().as_ptr(), value, touched) };
                held = Some(sample);
                return value;
            }
            wait(listener);
        }));
    }
    ends.kept.push(Box::new(service));
    Ok(())
}

#[no_mangle]
pub unsafe extern "C" fn adapter_open(
    directory: *const c_char,
    name: *const c_char,
    size: usize,
    touched: usize,
    sender: bool,
    blackboard: bool,
    events: bool,
    loops: bool,
) {
    let ends = ENDS.get_or_insert_with(Ends::default);
    let mut open = || -> Outcome<()> {
        let name = CStr::from_ptr(name).to_str()?;
        let node = open_node(CStr::from_ptr(directory), name)?;
        let name: ServiceName = name.try_into()?;
        match (blackboard, size) {
            (true, 8) => open_blackboard::<1>(ends, &node, &name, sender, loops)?,
            (true, 64) => open_blackboard::<8>(ends, &node, &name, sender, loops)?,
            (true, 1024) => open_blackboard::<128>(ends, &node, &name, sender, loops)?,
            (true, 4096) => open_blackboard::<512>(ends, &node, &name, sender, loops)?,
            (true, 16384) => open_blackboard::<2048>(ends, &node, &name, sender, loops)?,
            _ => open_publish_subscribe(ends, &node, &name, sender, (size / 8, touched / 8))?,
        }
        if events {
            let builder = node.service_builder(&name).event();
            let service = builder.event_id_max_value(0).open_or_create()?;
            if sender {
                ends.notifier = Some(service.notifier_builder().create()?);
            } else {
                ends.listener = Some(service.listener_builder().create()?);
            }
            ends.kept.push(Box::new(service));
        }
        ends.kept.push(Box::new(node));
        Ok(())
    };
    open().expect("iceoryx2");
}

#[no_mangle]
pub unsafe extern "C" fn adapter_write_many(value: *const u64, count: u64) {
    ENDS.as_mut()
        .unwrap_unchecked()
        .write
        .as_mut()
        .unwrap_unchecked()(value, count);
}

#[no_mangle]
pub unsafe extern "C" fn adapter_send(value: *const u64) {
    adapter_write_many(value, 1);
    if let Some(notifier) = &ENDS.as_ref().unwrap_unchecked().notifier {
        notifier.notify().expect("notify");
    }
}

#[no_mangle]
pub unsafe extern "C" fn adapter_receive(value: *mut u64) -> *const u64 {
    let ends = ENDS.as_mut().unwrap_unchecked();
    ends.receive.as_mut().unwrap_unchecked()(value, &mut ends.listener)
}

#[no_mangle]
pub unsafe extern "C" fn adapter_read_many(value: *mut u64, count: u64, number: u64) {
    ENDS.as_mut()
        .unwrap_unchecked()
        .read
        .as_mut()
        .unwrap_unchecked()(value, count, number);
}

#[no_mangle]
pub unsafe extern "C" fn adapter_close() {
    ENDS = None;
}
