mod support;

use snapbus::{
    Accept, Event, Feed, FeedOptions, OnGap, Reader, SlotOptions, Start, Value, Writer,
    WriterOptions,
};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;
use support::{put, Bus};

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes each call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        System.alloc(layout)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        System.dealloc(memory, layout)
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bus spells this type without the numbers.
#[derive(Value, Debug, PartialEq)]
#[repr(u8)]
enum Mode {
    Idle,
    Driving,
}

#[derive(Value, Debug, PartialEq)]
#[repr(C)]
struct Short {
    t: u32,
}

#[derive(Value, Debug, PartialEq)]
#[repr(C)]
struct Long {
    t: u32,
    more: Vec<u16>,
}

fn open(reader: &Reader, start: Start, on_gap: OnGap) -> Feed<'_> {
    let options = FeedOptions {
        start,
        ..Default::default()
    };
    reader.feed(&["k/*"], on_gap, options).unwrap()
}

fn word(event: &Event) -> String {
    match event {
        Event::Put(put) if put.is_retyped() => format!("{}:{}", put.key(), put.type_text()),
        Event::Put(put) if !put.holds::<i32>(Accept::Exact) => put.key().to_string(),
        Event::Put(put) => format!("{}={}", put.key(), put.value::<i32>().unwrap()),
        Event::Delete(delete) => format!("-{}", delete.key()),
        Event::State => "state".into(),
        Event::Gap(gap) => match &gap.only {
            Some((key, version)) => format!("gap({key}@{version})"),
            None => format!("gap({}-{})", gap.first_generation, gap.last_generation),
        },
        Event::End(_) => "|".into(),
        _ => unreachable!(),
    }
}

fn words(events: &[Event]) -> String {
    events.iter().map(word).collect::<Vec<_>>().join(" ")
}

fn drain(feed: &mut Feed) -> String {
    let next = || feed.next(Duration::ZERO).unwrap().map(Event::into_owned);
    words(&std::iter::from_fn(next).collect::<Vec<_>>())
}

fn next_put<'f>(feed: &'f mut Feed) -> snapbus::Put<'f> {
    match feed.next(Duration::ZERO) {
        Ok(Some(Event::Put(put))) => put,
        other => panic!("{other:?} is not a put"),
    }
}

#[test]
fn a_feed_gives_the_state_and_then_puts_deletions_and_new_types() {
    let bus = Bus::new("changes");
    let (writer, reader) = bus.open();
    put(&writer, "k/a", 1);
    let mut feed = open(&reader, Start::State, OnGap::Fail);
    assert!(feed.is_connected());
    put(&writer, "k/a", 2);
    let slot = writer.declare("k/b", Default::default()).unwrap();
    let frame = writer.frame().unwrap().delete("k/a");
    frame.put(&slot, &3).commit().unwrap();
    put(&writer, "k/b", 4.0);
    assert_eq!(
        drain(&mut feed),
        "state k/a=1 | k/a=2 | -k/a k/b=3 | k/b:f64 |"
    );
    assert_eq!(
        feed.resume_from(),
        Start::After(reader.status().unwrap().position())
    );
}

#[test]
fn a_feed_starts_from_now_after_a_position_or_from_the_oldest_commit() {
    let bus = Bus::new("starts");
    let (writer, reader) = bus.open();
    put(&writer, "k/a", 1);
    let mut now = open(&reader, Start::Now, OnGap::Fail);
    let after = now.resume_from();
    put(&writer, "k/a", 2);
    assert_eq!(drain(&mut now), "k/a=2 |");
    assert_eq!(drain(&mut open(&reader, after, OnGap::Fail)), "k/a=2 |");
    assert_eq!(
        drain(&mut open(&reader, Start::Oldest, OnGap::Fail)),
        "k/a=1 | k/a=2 |"
    );
}

#[test]
fn a_put_gives_its_value_only_as_its_own_type_and_only_if_it_is_valid() {
    let bus = Bus::new("types");
    let (writer, reader) = bus.open();
    let mut feed = open(&reader, Start::Now, OnGap::Fail);
    let mut last_put = || match feed.commits().next().unwrap().unwrap().events.pop() {
        Some(Event::Put(put)) => put,
        other => panic!("{other:?} is not a put"),
    };
    put(&writer, "k/mode", Mode::Driving);
    let mode = last_put();
    assert_eq!(mode.value::<Mode>().unwrap(), Mode::Driving);
    assert_eq!(mode.value::<u8>().unwrap_err().code, libc::EPROTOTYPE);

    let raw = writer.declare_raw("k/mode", &Mode::type_text(), Default::default());
    raw.unwrap().publish(&vec![7]).unwrap();
    assert_eq!(last_put().value::<Mode>().unwrap_err().code, libc::EBADMSG);

    put(
        &writer,
        "k/long",
        Long {
            t: 1,
            more: vec![2],
        },
    );
    let long = last_put();
    assert_eq!(long.value::<Long>().unwrap().more, [2]);
    assert!(!long.holds::<Short>(Accept::Exact));
    assert_eq!(long.value_accepting::<Short>(Accept::Grown).unwrap().t, 1);

    put(&writer, "k/text", String::new());
    assert_eq!(last_put().value::<String>().unwrap(), "");
}

#[test]
fn a_slot_can_keep_its_keys_type() {
    let bus = Bus::new("kept");
    let (writer, _) = bus.open();
    put(&writer, "k/a", 1);
    let options = SlotOptions {
        keep_type: true,
        ..Default::default()
    };
    let outcome = writer
        .declare("k/a", options)
        .and_then(|slot| slot.publish(&2.0));
    assert_eq!(outcome.unwrap_err().code, libc::EPROTOTYPE);
}

#[test]
fn a_lap_is_an_event_or_an_error_and_the_feed_goes_on() {
    let bus = Bus::new("lap");
    let options = WriterOptions {
        log_size: 4096,
        ..Default::default()
    };
    let writer = Writer::open(Some(&bus.0), options).unwrap();
    let reader = Reader::open(Some(&bus.0)).unwrap();
    assert_eq!(reader.status().unwrap().log_size, 4096);
    let mut reports = open(&reader, Start::Now, OnGap::Report);
    let mut fails = open(&reader, Start::Now, OnGap::Fail);
    (1..=200).for_each(|value| put(&writer, "k/a", value));
    assert_eq!(drain(&mut reports), "gap(1-200) k/a=200 |");
    let codes = fails.commits().map(|commit| commit.unwrap_err().code);
    assert_eq!(codes.collect::<Vec<_>>(), [libc::ENODATA]);
    assert_eq!(drain(&mut fails), "k/a=200 |");
}

#[test]
fn a_failure_within_a_commit_loses_none_of_its_events() {
    let bus = Bus::new("within");
    let (writer, reader) = bus.open();
    let small = writer.declare("k/small", Default::default()).unwrap();
    let large = writer.declare("k/large", Default::default()).unwrap();
    let value = vec![0u8; 300_000];
    let frame = writer.frame().unwrap().put(&small, &1);
    frame.put(&large, &value).commit().unwrap();
    (0..4).for_each(|_| large.publish(&value).unwrap());
    let all = drain(&mut open(&reader, Start::Oldest, OnGap::Report));
    assert!(
        all.starts_with("k/small=1 gap(k/large@1) | k/large |"),
        "{all}"
    );
    let mut feed = open(&reader, Start::Oldest, OnGap::Fail);
    let start = feed.resume_from();
    assert_eq!(
        feed.next_commit(Duration::ZERO).unwrap_err().code,
        libc::ENODATA
    );
    assert_eq!(feed.resume_from(), start);
    assert_eq!(drain(&mut feed), all.replace("gap(k/large@1) ", ""));
}

#[test]
fn a_feed_that_resumes_on_another_bus_gives_a_gap_and_a_state() {
    let bus = Bus::new("resume");
    let (writer, mut reader) = bus.open();
    let mut feed = open(&reader, Start::Now, OnGap::Report);
    put(&writer, "k/a", 1);
    drop(writer);
    Writer::remove(Some(&bus.0)).unwrap();
    put(&bus.open().0, "k/b", 2);
    let given = feed.commits().map(|commit| match commit {
        Ok(commit) => Ok(words(&commit.events)),
        Err(error) => Err(error.code),
    });
    assert_eq!(
        given.collect::<Vec<_>>(),
        [Ok("k/a=1".into()), Err(libc::ESTALE)]
    );
    let start = feed.resume_from();
    drop(feed);
    reader.reopen().unwrap();
    let all = drain(&mut open(&reader, start, OnGap::Report));
    assert!(
        all.starts_with("gap(0-") && all.contains(" state ") && all.ends_with("k/b=2 |"),
        "{all}"
    );
}

#[test]
fn an_interrupt_ends_a_wait_and_an_iterator() {
    let bus = Bus::new("interrupt");
    let (_writer, reader) = bus.open();
    let mut feed = open(&reader, Start::Now, OnGap::Fail);
    let interrupter = feed.interrupter();
    interrupter.interrupt();
    assert_eq!(feed.next(Duration::MAX).unwrap_err().code, libc::EINTR);
    std::thread::scope(|scope| {
        scope.spawn(move || assert_eq!(feed.commits().count(), 0));
        scope.spawn(|| interrupter.interrupt());
    });
    // The feed is gone now.
    interrupter.interrupt();
}

#[test]
fn an_interrupt_comes_before_the_commits_that_are_waiting() {
    let bus = Bus::new("waiting");
    let (writer, reader) = bus.open();
    let mut feed = open(&reader, Start::Now, OnGap::Fail);
    put(&writer, "k/a", 1);
    feed.interrupter().interrupt();
    assert_eq!(feed.commits().count(), 0);
    assert_eq!(drain(&mut feed), "k/a=1 |");
}

#[test]
fn a_lost_value_ends_its_commit() {
    let bus = Bus::new("lost");
    let (writer, reader) = bus.open();
    (0..6).for_each(|_| put(&writer, "k/a", vec![0u8; 300_000]));
    assert_eq!(
        drain(&mut open(&reader, Start::Oldest, OnGap::Report)),
        "gap(k/a@1) | gap(k/a@2) | k/a | k/a | k/a | k/a |"
    );
}

#[test]
fn a_feed_on_quiet_keys_resumes_without_a_gap() {
    let bus = Bus::new("quiet");
    let options = WriterOptions {
        log_size: 4096,
        ..Default::default()
    };
    let writer = Writer::open(Some(&bus.0), options).unwrap();
    let reader = Reader::open(Some(&bus.0)).unwrap();
    let mut feed = open(&reader, Start::Now, OnGap::Report);
    for value in 0..200 {
        put(&writer, "other", value);
        assert_eq!(drain(&mut feed), "");
    }
    put(&writer, "k/a", 1);
    let mut next = open(&reader, feed.resume_from(), OnGap::Report);
    assert_eq!(drain(&mut next), "k/a=1 |");
}

#[test]
fn a_feed_resumes_before_a_commit_whose_end_it_has_not_given() {
    let bus = Bus::new("unended");
    let (writer, reader) = bus.open();
    let mut feed = open(&reader, Start::Now, OnGap::Fail);
    put(&writer, "k/a", 1);
    next_put(&mut feed);
    let mut next = open(&reader, feed.resume_from(), OnGap::Fail);
    assert_eq!(drain(&mut next), "k/a=1 |");
}

#[test]
fn a_feed_opens_on_a_new_bus_only_after_a_reopen() {
    let bus = Bus::new("replaced");
    let (_, mut reader) = bus.open();
    Writer::remove(Some(&bus.0)).unwrap();
    put(&bus.open().0, "k/a", 1);
    let error = reader.feed(&[], OnGap::Fail, Default::default()).err();
    assert_eq!(error.unwrap().code, libc::ESTALE);
    reader.reopen().unwrap();
    assert_eq!(drain(&mut open(&reader, Start::Now, OnGap::Fail)), "");
}

#[test]
fn spinning_on_typed_values_allocates_nothing() {
    let bus = Bus::new("spin");
    let (writer, reader) = bus.open();
    let slot = writer.declare("k/a", Default::default()).unwrap();
    let mut feed = open(&reader, Start::Now, OnGap::Fail);
    for t in 0..3 {
        slot.publish(&Short { t }).unwrap();
        let before = ALLOCATIONS.get();
        assert_eq!(next_put(&mut feed).value::<Short>().unwrap().t, t);
        assert!(matches!(feed.next(Duration::ZERO), Ok(Some(Event::End(_)))));
        assert_eq!(feed.next(Duration::ZERO).unwrap(), None);
        assert!(t == 0 || ALLOCATIONS.get() == before);
    }
}

#[cfg(feature = "tokio")]
mod with_tokio {
    use super::*;
    use futures_core::Stream;
    use snapbus::{AsyncFeed, Commit};
    use std::pin::Pin;
    use tokio::time::{sleep, timeout};

    const PAUSE: Duration = Duration::from_millis(10);

    fn open(reader: &Reader) -> AsyncFeed<'_> {
        let options = FeedOptions {
            start: Start::Now,
            ..Default::default()
        };
        AsyncFeed::open(reader, &["k/*"], OnGap::Fail, options).unwrap()
    }

    async fn next(feed: &mut AsyncFeed<'_>) -> Option<snapbus::Result<Commit>> {
        std::future::poll_fn(|context| Pin::new(&mut *feed).poll_next(context)).await
    }

    #[tokio::test]
    async fn a_stream_sleeps_until_each_commit_and_ends_at_an_interrupt() {
        let bus = Bus::new("stream");
        let (writer, reader) = bus.open();
        let mut feed = open(&reader);
        for value in 0..3 {
            assert!(timeout(PAUSE, feed.next_commit()).await.is_err());
            let write = async {
                sleep(PAUSE).await;
                put(&writer, "k/a", value);
            };
            let (commit, ()) = tokio::join!(next(&mut feed), write);
            assert_eq!(
                words(&commit.unwrap().unwrap().events),
                format!("k/a={value}")
            );
        }
        let interrupter = feed.interrupter();
        let (end, ()) = tokio::join!(next(&mut feed), async { interrupter.interrupt() });
        assert!(end.is_none());
    }

    #[tokio::test]
    async fn a_stream_with_many_commits_lets_other_tasks_run() {
        let bus = Bus::new("fair");
        let (writer, reader) = bus.open();
        let mut feed = open(&reader);
        (0..1000).for_each(|value| put(&writer, "k/a", value));
        let other = tokio::spawn(async {});
        for _ in 0..1000 {
            feed.next_commit().await.unwrap();
        }
        assert!(other.is_finished());
    }
}
