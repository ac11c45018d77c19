//! What a feed gives: events, and whole commits.

use std::borrow::Cow;
use std::ffi::CStr;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, slice};

use crate::error::{Error, Result};
use crate::key::decode_copy;
use crate::type_check::{parsed, Parsed};
use crate::{sys, Accept, Identity, Info, Value};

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

/// A new value of a key.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Put<'f> {
    /// The key's name.
    pub key: Cow<'f, str>,
    /// The value's type, as the bus spells it.
    pub type_text: Cow<'f, str>,
    /// The value's bytes. They are a copy, and never shared memory.
    pub bytes: Cow<'f, [u8]>,
    /// The value's version, generation and time.
    pub info: Info,
    /// The key had another type before this put.
    pub is_retyped: bool,
    /// Who has committed the value, if that is known.
    pub writer: Option<Identity>,
}

/// The deletion of a key.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Delete<'f> {
    /// The key's name.
    pub key: Cow<'f, str>,
    /// The type that the key had.
    pub type_text: Cow<'f, str>,
    /// It has the key's last version, or else 0.
    pub info: Info,
    /// Who has deleted the key, if that is known.
    pub writer: Option<Identity>,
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

impl Put<'_> {
    /// Whether the value has T's type.
    pub fn holds<T: Value>(&self, accept: Accept) -> bool {
        let is = |wanted: Rc<Parsed>| wanted.is(&self.type_text);
        let accepts = |wanted: Rc<Parsed>| wanted.accepts(&self.type_text).is_ok();
        parsed::<T>(Accept::Exact).is_ok_and(is)
            || (accept == Accept::Grown && parsed::<T>(accept).is_ok_and(accepts))
    }

    /// A copy of the value. `EPROTOTYPE`: it has another type. `EBADMSG`: it is not a valid `T`.
    pub fn value<T: Value>(&self) -> Result<T> {
        self.value_accepting(Accept::Exact)
    }

    /// The same. With [`Accept::Grown`] it also takes a record that has gained fields.
    pub fn value_accepting<T: Value>(&self, accept: Accept) -> Result<T> {
        if parsed::<T>(Accept::Exact)?.is(&self.type_text) {
            return decode_copy(&self.bytes);
        }
        if accept == Accept::Exact {
            return Err(self.wrong_type(&T::type_text()));
        }
        decode_copy(&parsed::<T>(accept)?.convert(&self.type_text, &self.bytes)?)
    }

    #[cold]
    fn wrong_type(&self, wanted: &str) -> Error {
        let (key, found) = (&self.key, &self.type_text);
        let message = format!("'{key}' has the type {found:.100}, not {wanted:.100}");
        Error::new(libc::EPROTOTYPE, &message)
    }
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
    /// The library has made the event, and all that it points to lasts for `'f`.
    #[inline]
    pub(crate) unsafe fn of(native: &sys::Event) -> Option<Self> {
        let text = |text: sys::Text| CStr::from_ptr(text).to_string_lossy();
        let info = native.info;
        let writer = native.writer.as_ref().copied();
        Some(match native.kind {
            sys::EVENT_PUT => Self::Put(Put {
                key: text(native.key),
                type_text: text(native.type_text),
                bytes: slice::from_raw_parts(native.value, info.size as usize).into(),
                info,
                writer,
                is_retyped: native.flags & sys::RETYPED != 0,
            }),
            sys::EVENT_DELETE => Self::Delete(Delete {
                key: text(native.key),
                type_text: text(native.type_text),
                info,
                writer,
            }),
            sys::EVENT_STATE => Self::State,
            sys::EVENT_GAP => Self::Gap(Gap {
                first_generation: native.gap_start,
                last_generation: native.generation,
                only: (!native.key.is_null()).then(|| (text(native.key), info.version)),
            }),
            _ => return None,
        })
    }

    /// Copies what the event borrows, so that it can outlive the feed.
    pub fn into_owned(self) -> Event<'static> {
        match self {
            Self::Put(put) => Event::Put(Put {
                key: owned(put.key),
                type_text: owned(put.type_text),
                bytes: owned(put.bytes),
                info: put.info,
                writer: put.writer,
                is_retyped: put.is_retyped,
            }),
            Self::Delete(delete) => Event::Delete(Delete {
                key: owned(delete.key),
                type_text: owned(delete.type_text),
                info: delete.info,
                writer: delete.writer,
            }),
            Self::State => Event::State,
            Self::Gap(gap) => Event::Gap(Gap {
                first_generation: gap.first_generation,
                last_generation: gap.last_generation,
                only: gap.only.map(|(key, version)| (owned(key), version)),
            }),
            Self::End(end) => Event::End(end),
        }
    }
}

fn owned<T: ToOwned + ?Sized>(part: Cow<'_, T>) -> Cow<'static, T> {
    Cow::Owned(part.into_owned())
}
