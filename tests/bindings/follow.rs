//! As follow.cpp.

use snapbus::{Event, FeedOptions, OnGap, Reader, Start};
use std::io::{Error, ErrorKind};

fn print(event: Event) -> snapbus::Result<()> {
    match event {
        Event::Put(put) => print!("{}={} ", put.key(), put.value::<i32>()?),
        Event::Delete(delete) => print!("-{} ", delete.key()),
        Event::State => print!("state "),
        Event::Gap(gap) => print!("gap({}-{}) ", gap.first_generation, gap.last_generation),
        _ => {}
    }
    Ok(())
}

/// Returns where to go on once the reader is on the next bus.
fn follow(reader: &Reader, start: Start) -> std::io::Result<Start> {
    let options = FeedOptions {
        start,
        ..Default::default()
    };
    let mut feed = reader.feed(&[], OnGap::Report, options)?;
    for commit in feed.commits() {
        match commit.map_err(Error::from) {
            Err(error) if error.kind() == ErrorKind::StaleNetworkFileHandle => break,
            commit => commit?.events.into_iter().try_for_each(print)?,
        }
        println!("|");
    }
    Ok(feed.resume_from())
}

fn main() -> std::io::Result<()> {
    let mut reader = Reader::open(None)?;
    let mut start = Start::State;
    loop {
        start = follow(&reader, start)?;
        reader.reopen()?;
    }
}
