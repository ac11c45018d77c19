//! Sleeping until keys change.

use std::marker::PhantomData;
use std::os::fd::RawFd;
use std::ptr;
use std::time::Duration;

use crate::error::{checked, to_ns, with_patterns, Result};
use crate::{sys, Reader};

#[derive(Clone, Copy, Debug, Default)]
pub struct WatchOptions {
    /// Give it a descriptor.
    pub pollable: bool,
    /// It does not count as a viewer.
    pub passive: bool,
    /// A key that turns stale is an event.
    pub notice_stale: bool,
    /// How long each wait spins before it sleeps.
    pub spin: Duration,
    /// A wait returns an event at most once in this time.
    pub interval: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Events {
    pub keys_changed: bool,
    pub writer_changed: bool,
    pub keys_stale: bool,
}

pub struct Watch<'r> {
    native: *mut sys::Watch,
    reader: PhantomData<&'r Reader>,
}

// SAFETY: a watch serves any one thread at a time.
unsafe impl Send for Watch<'_> {}

impl<'r> Watch<'r> {
    pub(crate) fn open(reader: &'r Reader, patterns: &[&str], given: WatchOptions) -> Result<Self> {
        let options = sys::WatchOptions {
            struct_size: sys::struct_size::<sys::WatchOptions>(),
            flags: sys::flag_if(given.pollable, sys::POLLABLE)
                | sys::flag_if(given.passive, sys::PASSIVE)
                | sys::flag_if(given.notice_stale, sys::NOTICE_STALE),
            spin_ns: to_ns(given.spin),
            interval_ns: to_ns(given.interval),
        };
        let mut native = ptr::null_mut();
        // SAFETY: the arguments outlive the call.
        with_patterns(patterns, |list| unsafe {
            sys::snapbus_watch_open(
                reader.native,
                list.as_ptr(),
                list.len(),
                &options,
                &mut native,
            )
        })?;
        Ok(Self {
            native,
            reader: PhantomData,
        })
    }

    /// What has happened since the last call, or `None` at the timeout. `Duration::MAX` is none.
    pub fn wait(&mut self, timeout: Duration) -> Result<Option<Events>> {
        // SAFETY: it is open.
        let events = checked(unsafe { sys::snapbus_watch_wait(self.native, to_ns(timeout)) })?;
        Ok((events != 0).then_some(Events {
            keys_changed: events & sys::KEYS_CHANGED != 0,
            writer_changed: events & sys::WRITER_CHANGED != 0,
            keys_stale: events & sys::KEYS_STALE != 0,
        }))
    }

    /// That of a pollable watch. Poll it once a wait with no time has given `None`.
    pub fn fd(&self) -> Result<RawFd> {
        // SAFETY: it is open.
        checked(unsafe { sys::snapbus_watch_fd(self.native) })
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        // SAFETY: it is this object's, and its reader is still open.
        unsafe { sys::snapbus_watch_close(self.native) }
    }
}
