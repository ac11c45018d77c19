//! Every update in order: publish-subscribe with a queue, whose publisher waits while it is full.

use crate::{open_node, Outcome};
use iceoryx2::port::{publisher::Publisher, subscriber::Subscriber};
use iceoryx2::prelude::*;
use iceoryx2::{sample::Sample, sample_mut_uninit::SampleMutUninit};
use std::ffi::{c_char, CStr};
use std::mem::MaybeUninit;

type Update = [u64; 8];

const QUEUE_LENGTH: usize = 4096;

/// The fields are dropped in this order.
struct Sender {
    loan: Option<SampleMutUninit<ipc::Service, MaybeUninit<Update>, ()>>,
    publisher: Publisher<ipc::Service, Update, ()>,
    _node: Node<ipc::Service>,
}

struct Receiver {
    held: Option<Sample<ipc::Service, Update, ()>>,
    subscriber: Subscriber<ipc::Service, Update, ()>,
    _node: Node<ipc::Service>,
}

static mut SENDER: Option<Sender> = None;
static mut RECEIVER: Option<Receiver> = None;

unsafe fn open(directory: &CStr, name: &CStr, sender: bool) -> Outcome<()> {
    let name = name.to_str()?;
    let node = open_node(directory, name)?;
    let service = node
        .service_builder(&name.try_into()?)
        .publish_subscribe::<Update>()
        .payload_alignment(Alignment::new(64).ok_or("alignment")?)
        .max_publishers(1)
        .max_subscribers(1)
        .history_size(0)
        .subscriber_max_buffer_size(QUEUE_LENGTH)
        .enable_safe_overflow(false)
        .open_or_create()?;
    if sender {
        let publisher = service.publisher_builder().create()?;
        SENDER = Some(Sender {
            loan: Some(publisher.loan_uninit()?),
            publisher,
            _node: node,
        });
    } else {
        RECEIVER = Some(Receiver {
            held: None,
            subscriber: service.subscriber_builder().create()?,
            _node: node,
        });
    }
    Ok(())
}

#[no_mangle]
pub unsafe extern "C" fn adapter_feed_open(
    directory: *const c_char,
    name: *const c_char,
    sender: bool,
) {
    open(CStr::from_ptr(directory), CStr::from_ptr(name), sender).expect("iceoryx2");
}

/// Each sample is loaned before the clock starts, as in iceoryx2's own benchmark.
#[no_mangle]
pub unsafe extern "C" fn adapter_feed_send(_sequence: u64, value: *const Update) {
    let sender = SENDER.as_mut().unwrap_unchecked();
    let sample = sender.loan.take().unwrap_unchecked();
    sample.write_payload(*value).send().expect("send");
    sender.loan = Some(sender.publisher.loan_uninit().expect("loan"));
}

/// A sample is given back by the next call, after the clock has been read.
#[no_mangle]
pub unsafe extern "C" fn adapter_feed_receive(value: *mut Update) -> bool {
    let receiver = RECEIVER.as_mut().unwrap_unchecked();
    receiver.held = None;
    let Some(sample) = receiver.subscriber.receive().expect("receive") else {
        return false;
    };
    *value = *sample;
    receiver.held = Some(sample);
    true
}

#[no_mangle]
pub unsafe extern "C" fn adapter_feed_close() {
    SENDER = None;
    RECEIVER = None;
}
