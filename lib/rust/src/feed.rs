//! Every change, in order.

use std::collections::VecDeque;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, ptr};

use crate::error::{checked, to_ns, with_patterns, Error, Result};
use crate::interrupt::{Native, Waiter};
use crate::{sys, Commit, End, Event, Interrupter, Position, Reader};

/// What a feed does when it has lost changes. There is no default, so each program decides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnGap {
    /// The call fails with `ENODATA` in place of the gap's event, and the next call goes on.
    Fail,
    /// The gap is an [`Event::Gap`].
    Report,
}

/// Where a feed starts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    /// The present state, and then every commit after it.
    #[default]
    State,
    /// The commits after the feed was opened.
    Now,
    /// The commits after a position, which may be of a bus that was since restored.
    After(Position),
    /// The commits that the log still holds, and the commits after them.
    Oldest,
}

/// The options of [`Reader::feed`].
#[derive(Clone, Copy, Debug, Default)]
pub struct FeedOptions {
    /// Where the feed starts.
    pub start: Start,
    /// Give it a descriptor.
    pub pollable: bool,
    /// It does not count as a viewer.
    pub passive: bool,
    /// How long each wait spins before it sleeps.
    pub spin: Duration,
}

/// Every commit of some keys, in order.
///
/// An event lasts until the next call:
/// ```compile_fail,E0499
/// fn keep(feed: &mut snapbus::Feed) {
///     let first = feed.next(std::time::Duration::ZERO);
///     let second = feed.next(std::time::Duration::ZERO);
///     drop((first, second));
/// }
/// ```
/// A reader cannot be reopened or closed while it has a feed:
/// ```compile_fail,E0502
/// fn reopen(reader: &mut snapbus::Reader) {
///     let feed = reader.feed(&[], snapbus::OnGap::Fail, Default::default());
///     reader.reopen();
/// }
/// ```
/// A feed serves one thread at a time:
/// ```compile_fail,E0277
/// fn share<T: Sync>() {}
/// share::<snapbus::Feed>();
/// ```
pub struct Feed<'r> {
    native: *mut sys::Feed,
    shared: Arc<Waiter<'r>>,
    on_gap: OnGap,
    /// Where to resume while the caller has only a part of a commit.
    last_start: Start,
    /// The library marks a commit's last event. This crate gives the end as an event after it.
    owed_end: Option<End>,
    /// What `next_commit()` has taken of a commit that has not ended.
    unfinished: VecDeque<Event<'static>>,
}

// SAFETY: a feed serves any one thread at a time.
unsafe impl Send for Feed<'_> {}

impl<'r> Feed<'r> {
    pub(crate) fn open(
        reader: &'r Reader,
        patterns: &[&str],
        on_gap: OnGap,
        given: FeedOptions,
    ) -> Result<Self> {
        let (from, position) = match given.start {
            Start::State => (sys::FROM_STATE, Position::default()),
            Start::Now => (sys::FROM_NOW, Position::default()),
            Start::After(position) => (sys::FROM_GENERATION, position),
            Start::Oldest => (sys::FROM_OLDEST, Position::default()),
        };
        let options = sys::FeedOptions {
            struct_size: sys::struct_size::<sys::FeedOptions>(),
            flags: sys::flag_if(given.pollable, sys::POLLABLE)
                | sys::flag_if(given.passive, sys::PASSIVE),
            from,
            reserved: 0,
            bus_id: position.bus_id,
            generation: position.generation,
            spin_ns: to_ns(given.spin),
        };
        let mut native = ptr::null_mut();
        // SAFETY: the arguments outlive the call.
        with_patterns(patterns, |list| unsafe {
            sys::snapbus_feed_open(
                reader.native,
                list.as_ptr(),
                list.len(),
                &options,
                &mut native,
            )
        })?;
        let mut feed = Self {
            native,
            shared: Waiter::new(Native::Feed(native)),
            on_gap,
            last_start: given.start,
            owed_end: None,
            unfinished: VecDeque::new(),
        };
        // "Now" would be a later place for the feed that takes over from this one.
        feed.last_start = feed.resume_from();
        Ok(feed)
    }

    /// The next event, or `None` at the timeout. `Duration::MAX` is no timeout.
    ///
    /// Spin on this with `Duration::ZERO`. It allocates only for a state, a new key, or a commit
    /// that is larger than any before.
    ///
    /// `EINTR`: an [`Interrupter`]. `ESTALE`: see [`Feed::resume_from`]. `ENODATA`: a gap, with
    /// [`OnGap::Fail`]. After any failure the feed goes on from where it was.
    #[inline]
    pub fn next(&mut self, timeout: Duration) -> Result<Option<Event<'_>>> {
        if !self.unfinished.is_empty() {
            return Ok(self.unfinished.pop_front());
        }
        self.take_event(timeout)
    }

    /// The next whole commit, or `None` at the timeout. It fails as [`Feed::next`] does, and keeps
    /// the events that it has taken for the next call.
    pub fn next_commit(&mut self, timeout: Duration) -> Result<Option<Commit>> {
        let started = Instant::now();
        loop {
            let left = timeout.saturating_sub(started.elapsed());
            match self.take_event(left)?.map(Event::into_owned) {
                None => return Ok(None),
                Some(Event::End(end)) => {
                    let events = mem::take(&mut self.unfinished).into();
                    return Ok(Some(Commit { events, end }));
                }
                Some(event) => self.unfinished.push_back(event),
            }
        }
    }

    /// An iterator that waits for each commit. It ends at an interrupt, or after it has given an
    /// error. Call this again to go on.
    pub fn commits(&mut self) -> Commits<'_, 'r> {
        Commits { feed: Some(self) }
    }

    /// The start for a feed that takes over from this one, after the last whole commit that this
    /// one has given. The answer to `ESTALE` is to keep this start, drop the feed, call
    /// [`Reader::reopen`] and open another feed.
    ///
    /// Between commits, it is also after the commits of other keys that the feed has passed.
    pub fn resume_from(&self) -> Start {
        if self.owed_end.is_some() || !self.unfinished.is_empty() {
            return self.last_start;
        }
        let mut at = Position::default();
        // SAFETY: it is open.
        match unsafe { sys::snapbus_feed_position(self.native, &mut at.bus_id, &mut at.generation) }
        {
            0 => Start::After(at),
            _ => self.last_start,
        }
    }

    /// A handle with which another thread can end this feed's wait.
    pub fn interrupter(&self) -> Interrupter<'r> {
        self.shared.interrupter()
    }

    /// The descriptor of a pollable feed. Poll it once a call with no time has given `None`.
    pub fn fd(&self) -> Result<RawFd> {
        // SAFETY: it is open.
        checked(unsafe { sys::snapbus_feed_fd(self.native) })
    }

    /// Whether the writer wakes this feed. Otherwise the feed looks every 100 ms.
    pub fn is_connected(&self) -> bool {
        // SAFETY: it is open.
        unsafe { sys::snapbus_feed_connected(self.native) > 0 }
    }

    #[inline]
    fn take_event(&mut self, timeout: Duration) -> Result<Option<Event<'_>>> {
        loop {
            if let Some(end) = self.owed_end.take() {
                self.last_start = Start::After(end.position);
                return Ok(Some(Event::End(end)));
            }
            let mut found = ptr::null();
            // SAFETY: it is open, and no earlier event is borrowed.
            checked(unsafe { sys::snapbus_feed_next(self.native, &mut found, to_ns(timeout)) })?;
            // SAFETY: it is null, or lasts until the next call, for which `self` must be free.
            let Some(native) = (unsafe { found.as_ref() }) else {
                return Ok(None);
            };
            self.owed_end = End::of(native);
            // SAFETY: the same holds for all that it points to.
            match unsafe { Event::of(native) } {
                Some(Event::Gap(gap)) if self.on_gap == OnGap::Fail => {
                    return Err(Error::new(libc::ENODATA, &gap.to_string()));
                }
                Some(event) => return Ok(Some(event)),
                None => {}
            }
        }
    }
}

/// The iterator of [`Feed::commits`].
#[must_use = "an iterator does nothing until it is used"]
pub struct Commits<'f, 'r> {
    feed: Option<&'f mut Feed<'r>>,
}

impl Iterator for Commits<'_, '_> {
    type Item = Result<Commit>;

    fn next(&mut self) -> Option<Self::Item> {
        let outcome = self.feed.as_mut()?.next_commit(Duration::MAX);
        if outcome.is_err() {
            self.feed = None;
        }
        match outcome {
            Err(error) if error.code == libc::EINTR => None,
            outcome => outcome.transpose(),
        }
    }
}
