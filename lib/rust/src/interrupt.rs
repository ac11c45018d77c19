//! Ending a wait from another thread.

use std::marker::PhantomData;
use std::sync::{Arc, Weak};

use crate::{sys, Reader};

pub(crate) enum Native {
    Watch(*mut sys::Watch),
    Feed(*mut sys::Feed),
}

/// Owns a C watch or feed. An interrupt holds it open until that call has returned.
pub(crate) struct Waiter<'r> {
    native: Native,
    reader: PhantomData<&'r Reader>,
}

// SAFETY: any thread may interrupt. Only `Watch` and `Feed`, which are not `Sync`, make other calls.
unsafe impl Send for Waiter<'_> {}
unsafe impl Sync for Waiter<'_> {}

impl<'r> Waiter<'r> {
    pub(crate) fn new(native: Native) -> Arc<Self> {
        let reader = PhantomData;
        Arc::new(Self { native, reader })
    }

    pub(crate) fn interrupter(self: &Arc<Self>) -> Interrupter<'r> {
        Interrupter(Arc::downgrade(self))
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else has it, and its reader is still open.
        unsafe {
            match self.native {
                Native::Watch(watch) => sys::snapbus_watch_close(watch),
                Native::Feed(feed) => sys::snapbus_feed_close(feed),
            }
        }
    }
}

/// Ends the wait of a watch or a feed from another thread. It borrows the reader, as they do:
/// ```compile_fail,E0505
/// fn close(reader: snapbus::Reader) {
///     let feed = reader.feed(&[], snapbus::OnGap::Fail, Default::default()).unwrap();
///     let interrupter = feed.interrupter();
///     drop(feed);
///     drop(reader);
///     interrupter.interrupt();
/// }
/// ```
#[derive(Clone)]
pub struct Interrupter<'r>(Weak<Waiter<'r>>);

impl Interrupter<'_> {
    /// Ends the present wait, or else the next, with `EINTR`. A feed ends between commits, even if
    /// commits are waiting. It does nothing once the watch or the feed is gone.
    pub fn interrupt(&self) {
        let Some(waiter) = self.0.upgrade() else {
            return;
        };
        // SAFETY: it is open, and these calls are safe from any thread.
        unsafe {
            match waiter.native {
                Native::Watch(watch) => sys::snapbus_watch_interrupt(watch),
                Native::Feed(feed) => sys::snapbus_feed_interrupt(feed),
            }
        }
    }
}
