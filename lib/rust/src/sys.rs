//! The part of snapbus.h that this crate uses.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::NonNull;

use crate::{Cursor, Identity, Info, Status};

pub const LAZY: u32 = 1 << 0;
pub const CHECK_OWNER: u32 = 1 << 1;
pub const POLLABLE: u32 = 1 << 3;
pub const SET_GROUP: u32 = 1 << 5;
pub const NONBLOCK: u32 = 1 << 6;
pub const PASSIVE: u32 = 1 << 9;
pub const NOTICE_STALE: u32 = 1 << 10;
pub const VIEWERS: u32 = 1 << 11;
pub const KEEP_TYPE: u32 = 1 << 13;
pub const FOREVER: i64 = -1;
pub const ALIVE: u32 = 1 << 0;
pub const STALE: u32 = 1 << 0;
pub const DELETED: u32 = 1 << 1;
pub const KEYS_CHANGED: c_int = 1 << 0;
pub const WRITER_CHANGED: c_int = 1 << 1;
pub const KEYS_STALE: c_int = 1 << 2;
pub const VIEWERS_CHANGED: c_int = 1 << 3;
pub const TYPE_MAX: usize = 16384;
pub const FROM_STATE: u32 = 0;
pub const FROM_NOW: u32 = 1;
pub const FROM_GENERATION: u32 = 2;
pub const FROM_OLDEST: u32 = 3;
pub const EVENT_PUT: u32 = 0;
pub const EVENT_DELETE: u32 = 1;
pub const EVENT_STATE: u32 = 2;
pub const EVENT_GAP: u32 = 3;
pub const ENDS_COMMIT: u32 = 1 << 0;
pub const OF_STATE: u32 = 1 << 1;
pub const RETYPED: u32 = 1 << 2;
pub const TAKE_OVER: u32 = 1 << 0;
pub const EPHEMERAL: u32 = 1 << 2;
pub const WAIT: u32 = 1 << 3;
pub const DURABLE: u32 = 1 << 0;

macro_rules! handles {
    ($($name:ident),*) => {
        $(#[repr(C)] pub struct $name([u8; 0]);)*
    };
}
handles!(Type, Reader, Key, Snapshot, Watch, Feed, Writer, Slot);

pub fn flag_if(wanted: bool, flag: u32) -> u32 {
    if wanted {
        flag
    } else {
        0
    }
}

pub fn struct_size<T>() -> u32 {
    std::mem::size_of::<T>() as u32
}

#[repr(C)]
pub struct ReaderOptions {
    pub struct_size: u32,
    pub flags: u32,
    pub owner: u32,
    pub name: Text,
}

#[repr(C)]
pub struct Reading {
    pub key: *mut Key,
    pub buffer: *mut c_void,
    pub size: usize,
    pub info: Info,
    pub bus_id: u64,
    pub changed: u32,
    pub reserved: u32,
}

#[repr(C)]
pub struct SnapshotOptions {
    pub struct_size: u32,
    pub flags: u32,
    pub type_text: *const c_char,
}

#[repr(C)]
pub struct Item {
    pub key: *const c_char,
    pub type_text: *const c_char,
    pub value: *const u8,
    pub info: Info,
    pub skipped: u64,
    pub max_age_ns: i64,
    pub capacity: u32,
    pub depth: u32,
    pub declared_capacity: u32,
    pub claim_flags: u32,
    pub ttl_ns: i64,
    pub writer: *const Identity,
}

#[repr(C)]
pub struct WatchOptions {
    pub struct_size: u32,
    pub flags: u32,
    pub spin_ns: i64,
    pub interval_ns: i64,
}

#[repr(C)]
pub struct FeedOptions {
    pub struct_size: u32,
    pub flags: u32,
    pub from: u32,
    pub reserved: u32,
    pub bus_id: u64,
    pub generation: u64,
    pub spin_ns: i64,
}

#[repr(C)]
pub struct Event {
    pub kind: u32,
    pub flags: u32,
    pub key: *const c_char,
    pub type_text: *const c_char,
    pub value: *const u8,
    pub info: Info,
    pub options: *const SlotOptions,
    pub bus_id: u64,
    pub generation: u64,
    pub time_ns: i64,
    pub gap_start: u64,
    pub writer: *const Identity,
}

#[repr(C)]
#[derive(Default)]
pub struct WriterOptions {
    pub struct_size: u32,
    pub flags: u32,
    pub size: u64,
    pub max_slots: u32,
    pub mode: u32,
    pub group: u32,
    pub max_clients: u32,
    pub max_clients_per_user: u32,
    pub reserved: u32,
    pub wake_interval_ns: i64,
    pub service_cpu: u64,
    pub log_size: u64,
    pub name: Option<NonNull<c_char>>,
}

#[repr(C)]
#[derive(Default)]
pub struct ConnectOptions {
    pub struct_size: u32,
    pub flags: u32,
    pub timeout_ns: i64,
    pub ring_size: u32,
    pub owner: u32,
    pub interrupted: usize,
    pub context: usize,
    pub name: Option<NonNull<c_char>>,
}

#[repr(C)]
pub struct SlotOptions {
    pub struct_size: u32,
    pub depth: u32,
    pub capacity: u64,
    pub max_age_ns: i64,
    pub ttl_ns: i64,
    pub flags: u64,
}

#[repr(C)]
pub struct ClaimOptions {
    pub struct_size: u32,
    pub flags: u32,
    pub lease_ns: i64,
    pub timeout_ns: i64,
}

pub type Text = *const c_char;

extern "C" {
    pub fn snapbus_error() -> Text;

    pub fn snapbus_type_open(description: Text, made: &mut *mut Type) -> c_int;
    pub fn snapbus_type_close(parsed: *mut Type);
    pub fn snapbus_type_text(parsed: *const Type) -> Text;
    pub fn snapbus_type_check(parsed: *const Type, value: *const u8, size: usize) -> c_int;
    pub fn snapbus_type_accepts(parsed: *const Type, found: Text) -> c_int;
    pub fn snapbus_type_convert(
        parsed: *const Type,
        found: Text,
        value: *const u8,
        size: usize,
        buffer: *mut u8,
        room: usize,
    ) -> c_int;

    pub fn snapbus_reader_open(bus: Text, options: &ReaderOptions, made: &mut *mut Reader)
        -> c_int;
    pub fn snapbus_reader_close(reader: *mut Reader);
    pub fn snapbus_reader_reopen(reader: *mut Reader) -> c_int;
    pub fn snapbus_reader_status(reader: *const Reader, status: &mut Status) -> c_int;
    pub fn snapbus_identify(reader: *const Reader, writer: u64, identity: &mut Identity) -> c_int;

    pub fn snapbus_key_open(
        reader: *mut Reader,
        name: Text,
        type_text: Text,
        made: &mut *mut Key,
    ) -> c_int;
    pub fn snapbus_key_close(key: *mut Key);
    pub fn snapbus_read(key: *mut Key, to: *mut c_void, size: usize, info: *mut Info) -> c_int;
    pub fn snapbus_read_newer(
        key: *mut Key,
        version: u64,
        to: *mut c_void,
        size: usize,
        info: *mut Info,
    ) -> c_int;
    pub fn snapbus_read_next(
        key: *mut Key,
        cursor: &mut Cursor,
        to: *mut c_void,
        size: usize,
        info: *mut Info,
    ) -> c_int;
    pub fn snapbus_read_version(
        key: *mut Key,
        version: u64,
        to: *mut c_void,
        size: usize,
        info: *mut Info,
    ) -> c_int;
    pub fn snapbus_read_at(
        key: *mut Key,
        time_ns: i64,
        to: *mut c_void,
        size: usize,
        info: *mut Info,
    ) -> c_int;
    pub fn snapbus_key_type(key: *mut Key, to: *mut c_char, size: usize, first: *mut u64) -> c_int;
    pub fn snapbus_key_prefault(key: *mut Key) -> c_int;
    pub fn snapbus_borrow(
        key: *mut Key,
        version: u64,
        value: &mut *const u8,
        info: &mut Info,
    ) -> c_int;
    pub fn snapbus_borrow_check(key: *const Key) -> c_int;
    pub fn snapbus_read_many(readings: *mut Reading, count: usize, generation: *mut u64) -> c_int;

    pub fn snapbus_snapshot_open(
        reader: *mut Reader,
        patterns: *const Text,
        count: usize,
        options: &SnapshotOptions,
        made: &mut *mut Snapshot,
    ) -> c_int;
    pub fn snapbus_snapshot_close(snapshot: *mut Snapshot);
    pub fn snapbus_snapshot_refresh(snapshot: *mut Snapshot) -> c_int;
    pub fn snapbus_snapshot_generation(snapshot: *const Snapshot) -> u64;
    pub fn snapbus_snapshot_bus_id(snapshot: *const Snapshot) -> u64;
    pub fn snapbus_snapshot_bus_generation(snapshot: *const Snapshot) -> u64;
    pub fn snapbus_snapshot_count(snapshot: *const Snapshot) -> usize;
    pub fn snapbus_snapshot_item(snapshot: *mut Snapshot, index: usize) -> *const Item;
    pub fn snapbus_snapshot_change(snapshot: *mut Snapshot, index: usize) -> *const Item;
    pub fn snapbus_snapshot_find(snapshot: *mut Snapshot, key: Text) -> *const Item;

    pub fn snapbus_watch_open(
        reader: *mut Reader,
        patterns: *const Text,
        count: usize,
        options: &WatchOptions,
        made: &mut *mut Watch,
    ) -> c_int;
    pub fn snapbus_watch_close(watch: *mut Watch);
    pub fn snapbus_watch_wait(watch: *mut Watch, timeout_ns: i64) -> c_int;
    pub fn snapbus_watch_interrupt(watch: *mut Watch);
    pub fn snapbus_watch_connected(watch: *const Watch) -> c_int;
    pub fn snapbus_watch_fd(watch: *const Watch) -> c_int;

    pub fn snapbus_feed_open(
        reader: *mut Reader,
        patterns: *const Text,
        count: usize,
        options: &FeedOptions,
        made: &mut *mut Feed,
    ) -> c_int;
    pub fn snapbus_feed_close(feed: *mut Feed);
    pub fn snapbus_feed_next(feed: *mut Feed, event: &mut *const Event, timeout_ns: i64) -> c_int;
    pub fn snapbus_feed_position(
        feed: *const Feed,
        bus_id: &mut u64,
        generation: &mut u64,
    ) -> c_int;
    pub fn snapbus_feed_fd(feed: *const Feed) -> c_int;
    pub fn snapbus_feed_interrupt(feed: *mut Feed);
    pub fn snapbus_feed_connected(feed: *const Feed) -> c_int;

    pub fn snapbus_writer_open(bus: Text, options: &WriterOptions, made: &mut *mut Writer)
        -> c_int;
    pub fn snapbus_writer_connect(
        bus: Text,
        options: &ConnectOptions,
        made: &mut *mut Writer,
    ) -> c_int;
    pub fn snapbus_writer_close(writer: *mut Writer);
    pub fn snapbus_writer_finish(writer: *mut Writer, flags: u32, lost: &mut u64) -> c_int;
    pub fn snapbus_remove(bus: Text) -> c_int;
    pub fn snapbus_declare(
        writer: *mut Writer,
        key: Text,
        type_text: Text,
        options: &SlotOptions,
        made: &mut *mut Slot,
    ) -> c_int;
    pub fn snapbus_slot_close(slot: *mut Slot);
    pub fn snapbus_publish(slot: *mut Slot, value: *const c_void, size: usize) -> c_int;
    pub fn snapbus_stage(slot: *mut Slot, value: *const c_void, size: usize) -> c_int;
    pub fn snapbus_reserve(slot: *mut Slot, size: usize, place: &mut *mut u8) -> c_int;
    pub fn snapbus_shorten(slot: *mut Slot, size: usize) -> c_int;
    pub fn snapbus_set_time(writer: *mut Writer, time_ns: i64) -> c_int;
    pub fn snapbus_watched_key(writer: *mut Writer, key: Text) -> c_int;
    pub fn snapbus_delete(writer: *mut Writer, pattern: Text) -> c_int;
    pub fn snapbus_expect(writer: *mut Writer, key: Text, version: u64) -> c_int;
    pub fn snapbus_claim_with(writer: *mut Writer, pattern: Text, options: &ClaimOptions) -> c_int;
    pub fn snapbus_release(writer: *mut Writer, pattern: Text) -> c_int;
    pub fn snapbus_commit(writer: *mut Writer) -> c_int;
    pub fn snapbus_abort(writer: *mut Writer);
    pub fn snapbus_flush(writer: *mut Writer, flags: u32, lost: &mut u64) -> c_int;
    pub fn snapbus_watched(slot: *mut Slot) -> c_int;
}
