//! Changes that become visible together.

use std::ffi::c_int;
use std::ptr;
use std::time::Duration;

use crate::error::{checked, option_ns, time_ns, Error, Result, Text};
use crate::{sys, Slot, Value, Writer};

/// What a claim does if another producer holds its keys.
#[derive(Clone, Copy, Debug, Default)]
pub enum IfTaken {
    /// The commit fails with `EBUSY`.
    #[default]
    Fail,
    /// That producer is fenced.
    TakeOver,
    /// The commit stands by for up to this long. `Duration::MAX` is for ever.
    Wait(Duration),
}

/// The options of [`Frame::claim`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ClaimOptions {
    /// What it does if another producer holds its keys.
    pub if_taken: IfTaken,
    /// Its keys are deleted when it ends.
    pub ephemeral: bool,
    /// A holder that makes no commit for this long is fenced.
    pub lease: Option<Duration>,
}

/// A frame that is dropped before its commit is aborted. If a step fails, so does the commit.
#[must_use = "a frame is aborted unless it is committed"]
pub struct Frame<'w> {
    writer: &'w Writer,
    /// The first that the library does not know of.
    failure: Option<Error>,
}

impl<'w> Frame<'w> {
    pub(crate) fn open(writer: &'w Writer) -> Self {
        writer.has_frame.set(true);
        Self {
            writer,
            failure: None,
        }
    }

    /// Puts a copy of a value.
    pub fn put<T: Value>(self, slot: &Slot<T>, value: &T) -> Self {
        if let Err(error) = self.check_slot(slot) {
            return self.fail(error);
        }
        slot.stage(value);
        self
    }

    /// Gives the puts that follow a time, such as a sensor's, in place of that of the commit. It is
    /// on the clock of [`now`](crate::now), and a time in the future counts as now.
    pub fn set_time(self, time: Duration) -> Self {
        // SAFETY: it is open.
        unsafe { sys::snapbus_set_time(self.writer.native, time_ns(time)) };
        self
    }

    /// Deletes the keys that match, if any do.
    pub fn delete(self, pattern: &str) -> Self {
        // SAFETY: step() gives an open writer and a text.
        self.step(pattern, |writer, text| unsafe {
            sys::snapbus_delete(writer, text)
        })
    }

    /// The commit fails with `ECANCELED` unless the key has this version. 0 is "no such key".
    pub fn expect(self, key: &str, version: u64) -> Self {
        // SAFETY: as in delete().
        self.step(key, |writer, text| unsafe {
            sys::snapbus_expect(writer, text, version)
        })
    }

    /// Makes this the only writer of the keys. It comes first in the frame.
    pub fn claim(self, pattern: &str, given: ClaimOptions) -> Self {
        let (flags, timeout) = match given.if_taken {
            IfTaken::Fail => (0, None),
            IfTaken::TakeOver => (sys::TAKE_OVER, None),
            IfTaken::Wait(timeout) => (sys::WAIT, Some(timeout)),
        };
        let options = sys::ClaimOptions {
            struct_size: sys::struct_size::<sys::ClaimOptions>(),
            flags: flags | sys::flag_if(given.ephemeral, sys::EPHEMERAL),
            lease_ns: option_ns(given.lease),
            timeout_ns: option_ns(timeout),
        };
        // SAFETY: as in delete().
        self.step(pattern, |writer, text| unsafe {
            sys::snapbus_claim_with(writer, text, &options)
        })
    }

    /// Ends the claim of exactly this pattern, after the rest of the frame.
    pub fn release(self, pattern: &str) -> Self {
        // SAFETY: as in delete().
        self.step(pattern, |writer, text| unsafe {
            sys::snapbus_release(writer, text)
        })
    }

    /// Makes all of the frame visible at one generation, or none of it.
    pub fn commit(mut self) -> Result<()> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        // SAFETY: it is open.
        checked(unsafe { sys::snapbus_commit(self.writer.native) }).map(drop)
    }

    fn step(self, text: &str, call: impl FnOnce(*mut sys::Writer, sys::Text) -> c_int) -> Self {
        match Text::new(text) {
            Ok(text) => call(self.writer.native, text.as_ptr()),
            Err(error) => return self.fail(error),
        };
        self
    }

    pub(crate) fn check_slot<T>(&self, slot: &Slot<T>) -> Result<()> {
        if ptr::eq(slot.writer, self.writer) {
            return Ok(());
        }
        let why = "a slot in the frame belongs to another writer";
        Err(Error::new(libc::EINVAL, why))
    }

    pub(crate) fn fail(mut self, error: Error) -> Self {
        self.failure.get_or_insert(error);
        self
    }
}

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        // SAFETY: it is open. After a commit there is nothing to abort.
        unsafe { sys::snapbus_abort(self.writer.native) };
        self.writer.has_frame.set(false);
    }
}
