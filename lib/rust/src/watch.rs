//! Sleeping until keys change.

use std::os::fd::RawFd;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use crate::error::{checked, to_ns, with_patterns, Result};
use crate::interrupt::{Native, Waiter};
use crate::{sys, Interrupter, Reader};

/// The options of [`Reader::watch`].
#[derive(Clone, Copy, Debug, Default)]
pub struct WatchOptions {
    /// Give it a descriptor.
    pub pollable: bool,
    /// It does not count as a viewer.
    pub passive: bool,
    /// A key that turns stale is an event.
    pub notice_stale: bool,
    /// It tells of the keys' viewers, and not of the keys.
    pub viewers: bool,
    /// How long each wait spins before it sleeps.
    pub spin: Duration,
    /// A wait returns an event at most once in this time.
    pub interval: Duration,
}

/// What a wait has found. It carries no data: read after it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Events {
    /// A key was put or deleted.
    pub keys_changed: bool,
    /// The writer has ended, or a new one has started.
    pub writer_changed: bool,
    /// A value has turned stale.
    pub keys_stale: bool,
    /// [`Slot::is_watched`](crate::Slot::is_watched) may have another answer for these keys.
    pub viewers_changed: bool,
}

/// Sleeps until some keys change.
pub struct Watch<'r> {
    native: *mut sys::Watch,
    shared: Arc<Waiter<'r>>,
}

// SAFETY: a watch serves any one thread at a time.
unsafe impl Send for Watch<'_> {}

impl<'r> Watch<'r> {
    pub(crate) fn open(reader: &'r Reader, patterns: &[&str], given: WatchOptions) -> Result<Self> {
        let options = sys::WatchOptions {
            struct_size: sys::struct_size::<sys::WatchOptions>(),
            flags: sys::flag_if(given.pollable, sys::POLLABLE)
                | sys::flag_if(given.passive, sys::PASSIVE)
                | sys::flag_if(given.notice_stale, sys::NOTICE_STALE)
                | sys::flag_if(given.viewers, sys::VIEWERS),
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
            shared: Waiter::new(Native::Watch(native)),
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
            viewers_changed: events & sys::VIEWERS_CHANGED != 0,
        }))
    }

    /// That of a pollable watch. Poll it once a wait with no time has given `None`.
    pub fn fd(&self) -> Result<RawFd> {
        // SAFETY: it is open.
        checked(unsafe { sys::snapbus_watch_fd(self.native) })
    }

    /// A handle with which another thread can end this watch's wait.
    pub fn interrupter(&self) -> Interrupter<'r> {
        self.shared.interrupter()
    }

    /// Whether the writer wakes this watch. Otherwise the watch looks every 100 ms.
    pub fn is_connected(&self) -> bool {
        // SAFETY: it is open.
        unsafe { sys::snapbus_watch_connected(self.native) > 0 }
    }
}
