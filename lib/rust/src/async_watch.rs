//! A watch for Tokio.

use std::io;
use std::os::fd::RawFd;
use std::time::Duration;

use tokio::io::{unix::AsyncFd, Interest};

use crate::{Events, Reader, Watch, WatchOptions};

/// A watch whose events can be awaited.
pub struct AsyncWatch<'r> {
    /// First, so that it leaves the runtime before the watch closes it.
    fd: AsyncFd<RawFd>,
    watch: Watch<'r>,
}

impl<'r> AsyncWatch<'r> {
    /// Call it within a runtime. It blocks for up to 100 ms if the writer does not answer.
    pub fn open(reader: &'r Reader, patterns: &[&str], options: WatchOptions) -> io::Result<Self> {
        let watch = reader.watch(
            patterns,
            WatchOptions {
                pollable: true,
                ..options
            },
        )?;
        // SAFETY: the descriptor stays the same until the watch closes.
        let fd = unsafe { AsyncFd::register_with_interest(watch.fd()?, Interest::READABLE) }?;
        Ok(Self { fd, watch })
    }

    /// What has happened since the last call. Cancelling it loses no event.
    pub async fn wait(&mut self) -> io::Result<Events> {
        // A watch that always has an event must let other tasks and timers run.
        tokio::task::yield_now().await;
        loop {
            if let Some(events) = self.watch.wait(Duration::ZERO)? {
                return Ok(events);
            }
            self.fd.readable().await?.clear_ready();
        }
    }
}
