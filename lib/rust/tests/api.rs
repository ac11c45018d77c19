mod support;

use snapbus::{Accept, Cursor, Group, SlotOptions, Value, Writer};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::time::Duration;
use support::{put, Bus};

fn put_raw(writer: &Writer, key: &str, type_text: &str, bytes: &[u8]) {
    let slot = writer.declare_raw(key, type_text, Default::default());
    slot.unwrap().publish(&bytes.to_vec()).unwrap();
}

fn code<T>(result: snapbus::Result<T>) -> i32 {
    result.err().map_or(0, |error| error.code)
}

#[derive(Value, Debug, PartialEq)]
#[repr(u8)]
enum Mode {
    Idle,
    Fault = 9,
}

#[derive(Value, Debug, PartialEq)]
#[repr(C)]
struct Flags {
    r#type: Mode,
    on: [bool; 2],
}

#[derive(Value, Debug, PartialEq)]
#[repr(C)]
struct Short {
    t: u64,
    n: u8,
}

#[derive(Value, Debug, PartialEq)]
#[repr(C)]
struct Long {
    t: u64,
    n: u8,
    more: Vec<u16>,
}

#[test]
fn types_have_their_texts() {
    assert_eq!(Flags::type_text(), "{type:u8(Idle=0,Fault=9),on:bool[2]}");
    assert_eq!(<Vec<[[f32; 3]; 2]>>::type_text(), "f32[][2][3]");
    assert_eq!(<Vec<u8>>::type_text(), "bytes");
}

#[test]
fn no_way_of_reading_gives_an_invalid_value() {
    let bus = Bus::new("invalid");
    let (writer, reader) = bus.open();
    let mut key = reader.key::<Flags>("k").unwrap();
    let mut group = Group::new((
        reader.key::<Flags>("k").unwrap(),
        reader.raw_key("k").unwrap(),
    ));
    let mut snapshot = reader.snapshot::<Flags>(&["k"], Accept::Exact).unwrap();
    let mut list = reader.key::<Vec<Flags>>("list").unwrap();
    for (bytes, expected) in [
        ([9, 0, 1], 0),
        ([1, 0, 1], libc::EBADMSG),
        ([0, 1, 2], libc::EBADMSG),
        ([0, 1, 1], 0),
    ] {
        put_raw(&writer, "k", &Flags::type_text(), &bytes);
        put_raw(
            &writer,
            "list",
            &<Vec<Flags>>::type_text(),
            &[[0; 3], bytes].concat(),
        );
        snapshot.refresh().unwrap();
        for _ in 0..2 {
            assert_eq!(code(key.read()), expected);
            assert_eq!(code(key.read_newer(0)), expected);
            assert_eq!(code(group.read()), expected);
            assert_eq!(code(snapshot.find("k").unwrap().value()), expected);
            assert_eq!(code(list.read()), expected);
        }
    }
    put_raw(&writer, "text", "text", b"\xff");
    assert_eq!(
        code(reader.key::<String>("text").unwrap().read()),
        libc::EBADMSG
    );
}

#[derive(Value)]
#[repr(C)]
struct Fragile {
    breaks: bool,
}

impl Drop for Fragile {
    fn drop(&mut self) {
        assert!(!self.breaks);
    }
}

#[test]
fn a_group_gives_no_invalid_value_after_a_panic() {
    let bus = Bus::new("panic");
    let (writer, reader) = bus.open();
    let first = reader.key::<Vec<Fragile>>("first").unwrap();
    let mut group = Group::new((first, reader.key::<bool>("second").unwrap()));
    put_raw(&writer, "first", "{breaks:bool}[]", &[1]);
    put(&writer, "second", true);
    group.read().unwrap();
    put_raw(&writer, "first", "{breaks:bool}[]", &[0]);
    put_raw(&writer, "second", "bool", &[2]);
    let interrupted = catch_unwind(AssertUnwindSafe(|| code(group.read())));
    assert!(interrupted.is_err());
    assert_eq!(code(group.read()), libc::EBADMSG);
}

#[test]
fn a_frame_is_whole_or_nothing() {
    let (bus, other_bus) = (Bus::new("frames"), Bus::new("other"));
    let (writer, reader) = bus.open();
    let (other, _) = other_bus.open();
    let slot = writer.declare::<i32>("k", Default::default()).unwrap();
    let foreign = other.declare::<i32>("k", Default::default()).unwrap();
    let with = |value| writer.frame().unwrap().put(&slot, &value);
    let mut key = reader.key::<i32>("k").unwrap();
    let dropped = with(1);
    assert_eq!(code(slot.publish(&2)), libc::EBUSY);
    assert_eq!(code(writer.frame()), libc::EBUSY);
    drop(dropped);
    writer
        .frame()
        .unwrap()
        .claim("k", Default::default())
        .commit()
        .unwrap();
    assert_eq!(key.read().unwrap(), None);
    with(3).expect("k", 0).commit().unwrap();
    assert_eq!(code(with(4).expect("k", 0).commit()), libc::ECANCELED);
    assert_eq!(code(with(5).put(&foreign, &5).commit()), libc::EINVAL);
    assert_eq!(code(with(6).delete("a\0b").commit()), libc::EINVAL);
    assert_eq!(key.read().unwrap(), Some(&3));
}

#[test]
fn a_record_may_grow_and_its_array_vary() {
    let bus = Bus::new("grows");
    let (writer, reader) = bus.open();
    put(&writer, "k", Short { t: 1, n: 2 });
    let mut exact = reader.key::<Short>("k").unwrap();
    let mut snapshot = reader.snapshot::<Short>(&["k"], Accept::Grown).unwrap();
    put(
        &writer,
        "k",
        Long {
            t: 0,
            n: 0,
            more: vec![],
        },
    );
    let short = reader.key_accepting::<Short>("k", Accept::Grown).unwrap();
    let mut group = Group::new((short, reader.key::<Long>("k").unwrap()));
    for length in [0, 3, 5000, 1] {
        let long = || Long {
            t: length,
            n: 7,
            more: (0..length as u16).collect(),
        };
        let short = Short { t: length, n: 7 };
        put(&writer, "k", long());
        assert_eq!(group.read().unwrap(), (Some(&short), Some(&long())));
        assert_eq!(reader.key("k").unwrap().read().unwrap(), Some(&long()));
        assert_eq!(snapshot.refresh().unwrap(), 1);
        let item = snapshot.items().next().unwrap();
        assert_eq!(item.value().unwrap(), Some(short));
    }
    assert_eq!(code(exact.read()), libc::EPROTOTYPE);
    writer.frame().unwrap().delete("k").commit().unwrap();
    assert_eq!(group.read().unwrap(), (None, None));
    snapshot.refresh().unwrap();
    let item = snapshot.changes().next().unwrap();
    assert_eq!((&*item.key(), item.value().unwrap()), ("k", None));
}

#[test]
fn options_and_history_reach_the_library() {
    let bus = Bus::new("history");
    let (writer, reader) = bus.open();
    let options = SlotOptions {
        depth: 2,
        max_age: Some(Duration::from_nanos(1)),
        ..Default::default()
    };
    let slot = writer.declare::<String>("k", options).unwrap();
    let mut key = reader.key::<String>("k").unwrap();
    let mut cursor = Cursor::default();
    slot.publish(&"a".into()).unwrap();
    assert_eq!(key.read_next(&mut cursor).unwrap().unwrap().0, "a");
    for text in ["b", "c", "d"] {
        slot.publish(&text.into()).unwrap();
    }
    std::thread::sleep(Duration::from_millis(20));
    let (text, info) = key.read_next(&mut cursor).unwrap().unwrap();
    assert_eq!((text.as_str(), info.version, cursor.lost), ("c", 3, 1));
    assert!(info.is_stale());
    assert!(key.read_newer(4).unwrap().is_none());
    assert!(reader.is_writer_alive().unwrap());
    let ttl = Some(Duration::from_secs(1));
    let refused = writer.declare::<u8>("t", SlotOptions { ttl, ..options });
    assert_eq!(code(refused), libc::ENOTSUP);
}

#[test]
fn handles_go_to_other_threads_and_a_reader_finds_a_new_bus() {
    let bus = Bus::new("threads");
    let (writer, mut reader) = bus.open();
    let mut watch = reader.watch(&["k"], Default::default()).unwrap();
    let mut key = reader.key::<u8>("k").unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || put(&writer, "k", 7u8));
        scope.spawn(move || {
            while !watch.wait(Duration::MAX).unwrap().unwrap().keys_changed {}
            assert_eq!(key.read().unwrap(), Some(&7));
        });
    });
    assert!(!reader.is_writer_alive().unwrap());
    Writer::remove(Some(&bus.0)).unwrap();
    put(&bus.open().0, "k", 8u8);
    reader.reopen().unwrap();
    assert_eq!(reader.key::<u8>("k").unwrap().read().unwrap(), Some(&8));
}

#[test]
fn an_old_version_does_not_silence_a_new_bus() {
    let bus = Bus::new("reopen");
    let (writer, mut reader) = bus.open();
    (0..5u8).for_each(|value| put(&writer, "k", value));
    let mut cursor = Cursor::default();
    let mut key = reader.key::<u8>("k").unwrap();
    while key.read_next(&mut cursor).unwrap().is_some() {}
    let old = cursor.version;
    drop(writer);
    Writer::remove(Some(&bus.0)).unwrap();
    put(&bus.open().0, "k", 8u8);
    assert_eq!(code(key.read_newer(old)), libc::ESTALE);
    drop(key);
    reader.reopen().unwrap();
    let mut key = reader.key::<u8>("k").unwrap();
    let (&value, info) = key.read_newer(old).unwrap().unwrap();
    assert_eq!(value, 8);
    assert_eq!(key.read_newer(info.version).unwrap(), None);
    assert_eq!(key.read_next(&mut cursor).unwrap().unwrap().0, &8);
}

#[cfg(feature = "tokio")]
#[tokio::test]
async fn a_tokio_watch_sleeps_until_each_change() {
    let bus = Bus::new("tokio");
    let (writer, reader) = bus.open();
    let mut watch = snapbus::AsyncWatch::open(&reader, &["k"], Default::default()).unwrap();
    let pause = Duration::from_millis(10);
    for value in 0..5u8 {
        assert!(tokio::time::timeout(pause, watch.wait()).await.is_err());
        let write = async {
            tokio::time::sleep(pause).await;
            put(&writer, "k", value);
        };
        let (events, ()) = tokio::join!(watch.wait(), write);
        assert!(events.unwrap().keys_changed);
    }
}

#[test]
fn a_group_refuses_the_keys_of_two_readers() {
    let bus = Bus::new("two-readers");
    let (_writer, first) = bus.open();
    let second = snapbus::Reader::open(Some(&bus.0)).unwrap();
    let keys = (
        first.key::<u8>("a").unwrap(),
        second.key::<u8>("b").unwrap(),
    );
    let error = snapbus::Group::new(keys).read().unwrap_err();
    assert_eq!(error.code, libc::EINVAL);
}

#[test]
fn reads_items_and_events_name_their_writer() {
    let bus = Bus::new("writers");
    let writer = Writer::open_as(Some("größe"), Some(&bus.0), Default::default()).unwrap();
    let reader = snapbus::Reader::open_as(Some("viewer"), Some(&bus.0)).unwrap();
    put(&writer, "k", 1u8);
    let mut snapshot = reader.raw_snapshot(&["k"]).unwrap();
    snapshot.refresh().unwrap();
    let item = snapshot.find("k").unwrap();
    assert_eq!(item.writer().unwrap().name(), "größe");
    assert_eq!(reader.writer_of(&item.info()), item.writer());
    assert_eq!(reader.writer_of(&Default::default()), None);
    let on_gap = snapbus::OnGap::Fail;
    let mut feed = reader.feed(&["k"], on_gap, Default::default()).unwrap();
    let commit = feed.commits().next().unwrap().unwrap();
    assert!(matches!(&commit.events[1], snapbus::Event::Put(put) if put.writer() == item.writer()));
}
