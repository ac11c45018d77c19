//! A feed for Tokio.

use std::future::poll_fn;
use std::os::fd::RawFd;
use std::pin::Pin;
use std::task::{ready, Context, Poll};
use std::time::Duration;
use std::{io, mem};

use futures_core::Stream;
use tokio::io::{unix::AsyncFd, Interest};
use tokio::task::coop;

use crate::{Commit, Error, Feed, FeedOptions, Interrupter, OnGap, Reader, Result, Start};

/// A feed whose commits can be awaited.
///
/// As a `Stream` it ends at an interrupt, or after it has given an error. Poll it again to go on.
pub struct AsyncFeed<'r> {
    /// First, so that it leaves the runtime before the feed closes it.
    fd: AsyncFd<RawFd>,
    feed: Feed<'r>,
    owes_end: bool,
}

impl<'r> AsyncFeed<'r> {
    /// Call it within a runtime. It blocks while it copies the state, and for up to 100 ms if the
    /// writer does not answer.
    pub fn open(
        reader: &'r Reader,
        patterns: &[&str],
        on_gap: OnGap,
        options: FeedOptions,
    ) -> Result<Self> {
        let feed = reader.feed(
            patterns,
            on_gap,
            FeedOptions {
                pollable: true,
                ..options
            },
        )?;
        // SAFETY: the descriptor stays the same until the feed closes.
        let fd = unsafe { AsyncFd::register_with_interest(feed.fd()?, Interest::READABLE) };
        let fd = fd.map_err(|error| runtime_error(error.into()))?;
        Ok(Self {
            fd,
            feed,
            owes_end: false,
        })
    }

    /// The next whole commit. Cancelling it loses no event. It fails as [`Feed::next`] does.
    pub async fn next_commit(&mut self) -> Result<Commit> {
        poll_fn(|context| self.poll_commit(context)).await
    }

    /// As [`Feed::resume_from`].
    pub fn resume_from(&self) -> Start {
        self.feed.resume_from()
    }

    /// As [`Feed::interrupter`].
    pub fn interrupter(&self) -> Interrupter<'r> {
        self.feed.interrupter()
    }

    /// As [`Feed::is_connected`].
    pub fn is_connected(&self) -> bool {
        self.feed.is_connected()
    }

    fn poll_commit(&mut self, context: &mut Context) -> Poll<Result<Commit>> {
        // A feed that always has a commit must let the thread's other tasks run.
        let turn = ready!(coop::poll_proceed(context));
        loop {
            if let Some(outcome) = self.feed.next_commit(Duration::ZERO).transpose() {
                turn.made_progress();
                return Poll::Ready(outcome);
            }
            ready!(self.fd.poll_read_ready(context))
                .map_err(runtime_error)?
                .clear_ready();
        }
    }
}

impl Stream for AsyncFeed<'_> {
    type Item = Result<Commit>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        if mem::take(&mut self.owes_end) {
            return Poll::Ready(None);
        }
        match ready!(self.poll_commit(context)) {
            Err(error) if error.code == libc::EINTR => Poll::Ready(None),
            outcome => {
                self.owes_end = outcome.is_err();
                Poll::Ready(Some(outcome))
            }
        }
    }
}

/// A feed's errors keep their errno values, because `io::ErrorKind` has no `ENODATA`.
fn runtime_error(error: io::Error) -> Error {
    let code = error.raw_os_error().unwrap_or(libc::EIO);
    Error::new(code, &format!("the runtime cannot poll the feed: {error}"))
}
