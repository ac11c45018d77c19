//! Values in place, history, lazy readers, viewers, interrupts, long groups and kinds of error.

mod support;

use snapbus::{
    ErrorKind, Group, Reader, ReaderOptions, Shared, SlotOptions, Value, WatchOptions, Writer,
};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::time::Duration;
use support::{put, Bus};

#[derive(Value, Debug, PartialEq)]
#[repr(C)]
struct Point {
    x: f32,
    y: f32,
}

#[test]
fn elements_are_filled_in_place_and_only_those_that_were_set_are_kept() {
    let bus = Bus::new("elements");
    let (writer, reader) = bus.open();
    let slot = writer
        .declare::<Vec<Point>>("k", Default::default())
        .unwrap();
    let fill = |kept: usize| {
        writer
            .frame()
            .unwrap()
            .put_elements_in_place(&slot, 100, |points| {
                points[0] = Point { x: 1.0, y: 2.0 };
                kept
            })
    };
    fill(1).commit().unwrap();
    assert_eq!(
        fill(101).commit().unwrap_err().kind(),
        ErrorKind::BadArgument
    );
    let mut key = reader.key::<Vec<Point>>("k").unwrap();
    assert_eq!(key.read().unwrap().unwrap(), &[Point { x: 1.0, y: 2.0 }]);
    let look = |floats: Shared<f32>| (floats.len(), floats.get(1), floats.get(2));
    assert_eq!(
        key.read_in_place(look).unwrap().unwrap().0,
        (2, Some(2.0), None)
    );
    let no_row = key.read_in_place(|_: Shared<[u8; 3]>| ());
    assert_eq!(no_row.unwrap_err().kind(), ErrorKind::BadArgument);
}

#[test]
fn the_writer_refuses_calls_during_a_fill_and_a_panic_commits_nothing() {
    let bus = Bus::new("filling");
    let (writer, reader) = bus.open();
    let slot = writer.declare::<u64>("k", Default::default()).unwrap();
    let other = writer.declare::<u8>("other", Default::default()).unwrap();
    let frame = writer.frame().unwrap().put_in_place(&slot, |value| {
        assert_eq!(writer.flush().unwrap_err().kind(), ErrorKind::Busy);
        assert!(writer.declare::<u8>("new", Default::default()).is_err());
        drop(other);
        *value = 7;
    });
    frame.commit().unwrap();
    let fail = || {
        writer
            .frame()
            .unwrap()
            .put_in_place(&slot, |_| panic!())
            .commit()
    };
    assert!(catch_unwind(AssertUnwindSafe(fail)).is_err());
    writer.flush().unwrap();
    assert_eq!(reader.key::<u64>("k").unwrap().read().unwrap(), Some(&7));
}

#[test]
fn a_result_from_overwritten_bytes_is_never_given() {
    let bus = Bus::new("overwritten");
    let (writer, reader) = bus.open();
    let slot = writer.declare::<u64>("k", Default::default()).unwrap();
    let mut key = reader.key::<u64>("k").unwrap();
    assert!(key.read_in_place(|_: Shared<u64>| ()).unwrap().is_none());
    slot.publish(&0).unwrap();
    let mut read_with_laps = |mut laps: usize| {
        key.read_in_place(|value: Shared<u64>| {
            let seen = value.get(0);
            if laps > 0 {
                laps -= 1;
                (1..=4).for_each(|number| slot.publish(&number).unwrap());
            }
            seen
        })
    };
    assert_eq!(read_with_laps(1).unwrap().unwrap().0, Some(4));
    assert_eq!(
        read_with_laps(100).unwrap_err().kind(),
        ErrorKind::WouldBlock
    );
}

#[test]
fn the_history_is_read_by_version_and_by_a_given_time() {
    let bus = Bus::new("history");
    let (writer, reader) = bus.open();
    let options = SlotOptions {
        depth: 8,
        ..Default::default()
    };
    let slot = writer.declare::<u32>("k", options).unwrap();
    let start = snapbus::now() - Duration::from_secs(1);
    let at = |ms: u32| start + Duration::from_millis(ms.into());
    for ms in [100, 200, 300] {
        writer
            .frame()
            .unwrap()
            .set_time(at(ms))
            .put(&slot, &ms)
            .commit()
            .unwrap();
    }
    let mut key = reader.key::<u32>("k").unwrap();
    assert_eq!(key.read_version(1).unwrap().unwrap().0, &100);
    assert_eq!(key.read_at(at(250)).unwrap().unwrap().0, &200);
    assert!(key.read_at(at(50)).unwrap().is_none());
    assert!(key.read_version(4).unwrap().is_none());
    assert_eq!(key.type_text().unwrap().unwrap(), "u32");
}

#[test]
fn a_lazy_reader_finds_a_later_bus_and_another_owner_is_refused() {
    let bus = Bus::new("lazy");
    let lazy = ReaderOptions {
        lazy: true,
        ..Default::default()
    };
    let mut reader = Reader::open_with(Some(&bus.0), lazy).unwrap();
    assert_eq!(reader.reopen().unwrap_err().kind(), ErrorKind::NotFound);
    let writer = Writer::open(Some(&bus.0), Default::default()).unwrap();
    put(&writer, "k", 1u8);
    assert_eq!(reader.status().unwrap_err().kind(), ErrorKind::Stale);
    reader.reopen().unwrap();
    assert_eq!(reader.key::<u8>("k").unwrap().read().unwrap(), Some(&1));
    let stranger = ReaderOptions {
        owner: Some(54321),
        ..Default::default()
    };
    let refusal = Reader::open_with(Some(&bus.0), stranger).err().unwrap();
    assert_eq!(refusal.kind(), ErrorKind::PermissionDenied);
}

#[test]
fn a_watch_tells_of_viewers_and_can_be_interrupted() {
    let bus = Bus::new("viewers");
    let (writer, reader) = bus.open();
    let options = WatchOptions {
        viewers: true,
        ..Default::default()
    };
    let mut viewers = reader.watch(&["k"], options).unwrap();
    while viewers.wait(Duration::ZERO).unwrap().is_some() {}
    assert!(!writer.is_watched("k").unwrap());
    let mut watch = reader.watch(&["k"], Default::default()).unwrap();
    while !viewers
        .wait(Duration::MAX)
        .unwrap()
        .unwrap()
        .viewers_changed
    {}
    assert!(writer.is_watched("k").unwrap());
    let interrupter = watch.interrupter();
    std::thread::scope(|scope| {
        scope.spawn(|| interrupter.interrupt());
        assert_eq!(
            watch.wait(Duration::MAX).unwrap_err().kind(),
            ErrorKind::Interrupted
        );
    });
}

#[test]
fn a_group_has_any_number_of_keys() {
    let bus = Bus::new("long-group");
    let (writer, reader) = bus.open();
    (1..100u32).for_each(|number| put(&writer, &number.to_string(), number));
    put(
        &writer,
        "name",
        String::from("a long name, which makes its buffer grow"),
    );
    let numbers: Vec<_> = (0..100)
        .map(|number: u32| reader.key::<u32>(&number.to_string()).unwrap())
        .collect();
    let mut group = Group::new((numbers, (reader.key::<String>("name").unwrap(),)));
    let (numbers, (name,)) = group.read().unwrap();
    assert_eq!(
        (numbers.get(0), numbers.get(99), numbers.get(100)),
        (None, Some(&99), None)
    );
    assert_eq!(numbers.iter().flatten().sum::<u32>(), 4950);
    assert!(name.unwrap().ends_with("grow"));
    let none: Vec<snapbus::Key<u32>> = Vec::new();
    assert_eq!(Group::new(none).read().unwrap().iter().len(), 0);
}

#[cfg(feature = "tokio")]
#[tokio::test]
async fn a_busy_watch_lets_other_tasks_run() {
    let bus = Bus::new("busy-watch");
    let (writer, reader) = bus.open();
    let mut watch = snapbus::AsyncWatch::open(&reader, &["k"], Default::default()).unwrap();
    let other = tokio::spawn(async {});
    for number in 0..5u8 {
        put(&writer, "k", number);
        watch.wait().await.unwrap();
    }
    assert!(other.is_finished());
}
