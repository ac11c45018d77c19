//! What a feed gives: events, and whole commits.

use std::borrow::Cow;
use std::ffi::CStr;
use std::fmt;
use std::time::Duration;

use crate::change::Change;
use crate::{sys, Delete, Put};

/// A place between two commits of a bus. Keep it to start a feed there later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The bus. To start a feed, 0 means the present bus.
    pub bus_id: u64,
    /// The last commit before this place.
    pub generation: u64,
}

/// One step of a feed. It borrows from the feed until you call [`Event::into_owned`].
///
/// Later releases may add kinds. Pass over an event of a kind that you do not know.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event<'f> {
    /// A key has a new value.
    Put(Put<'f>),
    /// A key was deleted, or has expired.
    Delete(Delete<'f>),
    /// Forget every key. The puts that follow, up to the end of this commit, are a whole state.
    State,
    /// Changes were lost. The events up to the next end of a commit make the state whole again,
    /// except for a key that [`Gap::only`] names.
    Gap(Gap<'f>),
    /// A commit has ended. All the events so far make a state that the bus had.
    End(End),
}

/// Changes that a feed has lost.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gap<'f> {
    /// The loss starts here. 0 means that the bus is another one, whose generations do not compare.
    pub first_generation: u64,
    /// The loss ends here.
    pub last_generation: u64,
    /// The key and its version, if the loss is exactly one large value. Forget that key's value:
    /// it is not known until the key's next put.
    pub only: Option<(Cow<'f, str>, u64)>,
}

/// The end of a commit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct End {
    /// The feed's position after the commit.
    pub position: Position,
    /// When the commit reached the bus, on `CLOCK_MONOTONIC`. It is `None` if the events brought
    /// you to a state, and were not from one commit.
    pub time: Option<Duration>,
}

/// The events that lead from one state of the bus to another. It borrows nothing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Commit {
    /// The events in order, without the [`Event::End`].
    pub events: Vec<Event<'static>>,
    /// The position and the time of the commit.
    pub end: End,
}

impl fmt::Display for Gap<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (&self.only, self.first_generation, self.last_generation) {
            (Some((key, version)), ..) => write!(out, "the feed lost version {version} of '{key}'"),
            (None, 0, _) => write!(out, "the feed cannot go on from its position on this bus"),
            (None, first, last) => write!(out, "the feed lost generations {first} to {last}"),
        }
    }
}

impl End {
    #[inline]
    pub(crate) fn of(native: &sys::Event) -> Option<Self> {
        let is_one_commit = native.flags & sys::OF_STATE == 0;
        (native.flags & sys::ENDS_COMMIT != 0).then(|| Self {
            position: Position {
                bus_id: native.bus_id,
                generation: native.generation,
            },
            time: is_one_commit.then(|| Duration::from_nanos(native.time_ns.max(0) as u64)),
        })
    }
}

impl<'f> Event<'f> {
    /// `None` for a kind of a later library.
    ///
    /// # Safety
    /// The library has made the event, and it lasts unchanged for `'f` with all that it points to.
    #[inline]
    pub(crate) unsafe fn of(native: &'f sys::Event) -> Option<Self> {
        let key = || CStr::from_ptr(native.key).to_string_lossy();
        Some(match native.kind {
            sys::EVENT_PUT => Self::Put(Put(Change::lend(native))),
            sys::EVENT_DELETE => Self::Delete(Delete(Change::lend(native))),
            sys::EVENT_STATE => Self::State,
            sys::EVENT_GAP => Self::Gap(Gap {
                first_generation: native.gap_start,
                last_generation: native.generation,
                only: (!native.key.is_null()).then(|| (key(), native.info.version)),
            }),
            _ => return None,
        })
    }

    /// Copies what the event borrows, so that it can outlive the feed.
    pub fn into_owned(self) -> Event<'static> {
        match self {
            Self::Put(put) => Event::Put(Put(put.0.into_owned())),
            Self::Delete(delete) => Event::Delete(Delete(delete.0.into_owned())),
            Self::State => Event::State,
            Self::Gap(gap) => Event::Gap(Gap {
                first_generation: gap.first_generation,
                last_generation: gap.last_generation,
                only: gap
                    .only
                    .map(|(key, version)| (key.into_owned().into(), version)),
            }),
            Self::End(end) => Event::End(end),
        }
    }
}
