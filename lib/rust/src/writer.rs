//! Writers and their slots.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::time::Duration;

use crate::error::{checked, option_ns, Error, Result, Text};
use crate::{sys, Frame, Value};

/// Zero and `None` are the defaults of `snapbus_writer_options`.
#[derive(Clone, Copy, Debug, Default)]
pub struct WriterOptions {
    /// The ceiling, in bytes.
    pub size: u64,
    /// The most keys.
    pub max_slots: u32,
    /// 0o600 by default; 0o640 or 0o644 let others read.
    pub mode: u32,
    /// The group of the bus's files.
    pub group: Option<u32>,
    /// With it a commit wakes nobody, and a thread wakes the watches once in this time.
    pub wake_interval: Option<Duration>,
    /// The bytes of recent commits that feeds can read: 4 KiB to 1 GiB, on top of `size`.
    pub log_size: u64,
}

/// Zero and `None` are the defaults of `snapbus_connect_options`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConnectOptions {
    /// Succeed although no daemon is there yet.
    pub lazy: bool,
    /// Fail rather than wait for room, or for the daemon.
    pub nonblocking: bool,
    /// For each wait on a daemon that makes no progress; 10 s by default.
    pub timeout: Option<Duration>,
    /// The bytes of the queue to the daemon.
    pub ring_size: u32,
    /// Accept the bus if, and only if, this user owns it.
    pub owner: Option<u32>,
}

/// Zero and `None` keep what the key has. `Duration::MAX` is for ever.
#[derive(Clone, Copy, Debug, Default)]
pub struct SlotOptions {
    /// The versions that the key keeps.
    pub depth: u32,
    /// The bytes that a type which varies always has.
    pub capacity: u64,
    /// Older values read as stale.
    pub max_age: Option<Duration>,
    /// The daemon deletes the key once its newest value is this old.
    pub ttl: Option<Duration>,
    /// A put fails with `EPROTOTYPE` rather than change the key's type.
    pub keep_type: bool,
}

/// The owner of a bus, or a producer. A writer and its slots serve one thread at a time:
/// ```compile_fail
/// fn share<T: Sync>() {}
/// share::<snapbus::Writer>();
/// ```
/// ```compile_fail
/// fn send<T: Send>() {}
/// send::<snapbus::Slot<u8>>();
/// ```
pub struct Writer {
    pub(crate) native: *mut sys::Writer,
    pub(crate) is_owner: bool,
    pub(crate) has_frame: Cell<bool>,
    /// While a value is filled in place, any call could move it. This then holds the slots that
    /// were dropped meanwhile.
    filling: RefCell<Option<Vec<*mut sys::Slot>>>,
}

pub(crate) struct Filling<'w>(&'w Writer);

impl Drop for Filling<'_> {
    fn drop(&mut self) {
        for slot in self.0.filling.take().into_iter().flatten() {
            // SAFETY: its handle is gone, and its writer is still open.
            unsafe { sys::snapbus_slot_close(slot) }
        }
    }
}

// SAFETY: its slots borrow it, so it moves only while it has none.
unsafe impl Send for Writer {}

impl Writer {
    /// Owns a bus. `None` is `$SNAPBUS_BUS`, or else "default".
    pub fn open(bus: Option<&str>, given: WriterOptions) -> Result<Self> {
        Self::open_as(None, bus, given)
    }

    /// The same, with a name by which readers know this writer. `None` is that of the program.
    pub fn open_as(name: Option<&str>, bus: Option<&str>, given: WriterOptions) -> Result<Self> {
        let name = Text::new(name)?;
        let options = sys::WriterOptions {
            struct_size: sys::struct_size::<sys::WriterOptions>(),
            flags: sys::flag_if(given.group.is_some(), sys::SET_GROUP),
            size: given.size,
            max_slots: given.max_slots,
            mode: given.mode,
            group: given.group.unwrap_or(0),
            wake_interval_ns: option_ns(given.wake_interval),
            log_size: given.log_size,
            name: NonNull::new(name.as_ptr().cast_mut()),
            ..Default::default()
        };
        // SAFETY: the arguments outlive the call.
        Self::make(bus, true, |bus, made| unsafe {
            sys::snapbus_writer_open(bus, &options, made)
        })
    }

    /// Connects to snapbusd.
    pub fn connect(bus: Option<&str>, given: ConnectOptions) -> Result<Self> {
        Self::connect_as(None, bus, given)
    }

    /// The same, with a name by which readers know this writer. `None` is that of the program.
    pub fn connect_as(
        name: Option<&str>,
        bus: Option<&str>,
        given: ConnectOptions,
    ) -> Result<Self> {
        let name = Text::new(name)?;
        let options = sys::ConnectOptions {
            struct_size: sys::struct_size::<sys::ConnectOptions>(),
            flags: sys::flag_if(given.lazy, sys::LAZY)
                | sys::flag_if(given.nonblocking, sys::NONBLOCK)
                | sys::flag_if(given.owner.is_some(), sys::CHECK_OWNER),
            owner: given.owner.unwrap_or(0),
            timeout_ns: option_ns(given.timeout),
            ring_size: given.ring_size,
            name: NonNull::new(name.as_ptr().cast_mut()),
            ..Default::default()
        };
        // SAFETY: the arguments outlive the call.
        Self::make(bus, false, |bus, made| unsafe {
            sys::snapbus_writer_connect(bus, &options, made)
        })
    }

    /// Removes a bus that has no writer, with its values.
    pub fn remove(bus: Option<&str>) -> Result<()> {
        let bus = Text::new(bus)?;
        // SAFETY: the text outlives the call.
        checked(unsafe { sys::snapbus_remove(bus.as_ptr()) }).map(drop)
    }

    /// Takes a handle for writing a key. Readers see the key from its first commit on.
    pub fn declare<T: Value>(&self, key: &str, options: SlotOptions) -> Result<Slot<'_, T>> {
        self.open_slot(key, &T::type_text(), options)
    }

    /// For the bytes of a value of any type.
    pub fn declare_raw(
        &self,
        key: &str,
        type_text: &str,
        options: SlotOptions,
    ) -> Result<Slot<'_, Vec<u8>>> {
        self.open_slot(key, type_text, options)
    }

    /// As [`Slot::is_watched`], for a key that needs no slot yet.
    pub fn is_watched(&self, key: &str) -> Result<bool> {
        self.check_not_filling()?;
        let key = Text::new(key)?;
        // SAFETY: the text outlives the call.
        Ok(checked(unsafe { sys::snapbus_watched_key(self.native, key.as_ptr()) })? != 0)
    }

    /// Begins changes that become visible together. `EBUSY`: another frame is open.
    pub fn frame(&self) -> Result<Frame<'_>> {
        self.check_no_frame()?;
        Ok(Frame::open(self))
    }

    /// Blocks until this writer's commits are visible.
    pub fn flush(&self) -> Result<()> {
        self.flush_with(0)
    }

    /// Blocks until they are in the daemon's state file.
    pub fn flush_durably(&self) -> Result<()> {
        self.flush_with(sys::DURABLE)
    }

    /// Flushes and closes: the close that reports refused commits. Drop the slots first.
    /// The writer is closed whatever this returns.
    pub fn finish(self) -> Result<()> {
        self.finish_with(0)
    }

    /// The same, once the commits are in the daemon's state file.
    pub fn finish_durably(self) -> Result<()> {
        self.finish_with(sys::DURABLE)
    }

    fn flush_with(&self, flags: u32) -> Result<()> {
        self.check_not_filling()?;
        // SAFETY: it is open.
        counting_lost(|lost| unsafe { sys::snapbus_flush(self.native, flags, lost) })
    }

    fn finish_with(self, flags: u32) -> Result<()> {
        let native = ManuallyDrop::new(self).native;
        // SAFETY: nothing borrows the writer, and it is not dropped, so this is its last use.
        counting_lost(|lost| unsafe { sys::snapbus_writer_finish(native, flags, lost) })
    }

    fn make(
        bus: Option<&str>,
        is_owner: bool,
        call: impl FnOnce(sys::Text, &mut *mut sys::Writer) -> c_int,
    ) -> Result<Self> {
        let bus = Text::new(bus)?;
        let mut native = ptr::null_mut();
        checked(call(bus.as_ptr(), &mut native))?;
        Ok(Self {
            native,
            is_owner,
            has_frame: Cell::new(false),
            filling: RefCell::new(None),
        })
    }

    fn open_slot<T>(&self, key: &str, type_text: &str, given: SlotOptions) -> Result<Slot<'_, T>> {
        self.check_not_filling()?;
        let key = Text::new(key)?;
        let type_text = Text::new(type_text)?;
        let options = sys::SlotOptions {
            struct_size: sys::struct_size::<sys::SlotOptions>(),
            depth: given.depth,
            capacity: given.capacity,
            max_age_ns: option_ns(given.max_age),
            ttl_ns: option_ns(given.ttl),
            flags: sys::flag_if(given.keep_type, sys::KEEP_TYPE).into(),
        };
        let mut native = ptr::null_mut();
        // SAFETY: the arguments outlive the call.
        checked(unsafe {
            sys::snapbus_declare(
                self.native,
                key.as_ptr(),
                type_text.as_ptr(),
                &options,
                &mut native,
            )
        })?;
        Ok(Slot {
            native,
            writer: self,
            value: PhantomData,
        })
    }

    pub(crate) fn begin_filling(&self) -> Filling<'_> {
        self.filling.replace(Some(Vec::new()));
        Filling(self)
    }

    fn check_not_filling(&self) -> Result<()> {
        if self.filling.borrow().is_some() {
            return Err(Error::new(
                libc::EBUSY,
                "the writer is filling a value in place",
            ));
        }
        Ok(())
    }

    #[inline]
    fn check_no_frame(&self) -> Result<()> {
        if self.has_frame.get() {
            return Err(Error::new(
                libc::EBUSY,
                "the writer has a frame open already",
            ));
        }
        Ok(())
    }
}

fn counting_lost(call: impl FnOnce(&mut u64) -> c_int) -> Result<()> {
    let mut lost = 0;
    let outcome = checked(call(&mut lost));
    outcome.map(drop).map_err(|error| Error { lost, ..error })
}

impl Drop for Writer {
    fn drop(&mut self) {
        // SAFETY: its slots borrow it, so none is used again.
        unsafe { sys::snapbus_writer_close(self.native) }
    }
}

/// A handle for writing one key.
pub struct Slot<'w, T> {
    pub(crate) native: *mut sys::Slot,
    pub(crate) writer: &'w Writer,
    value: PhantomData<T>,
}

impl<T: Value> Slot<'_, T> {
    /// Whether a value's memory is not what the bus is to have.
    const NEEDS_ENCODING: bool = T::VARIES || T::HAS_PADDING;

    /// Commits one value. `EBUSY`: a frame is open, which this would commit.
    #[inline]
    pub fn publish(&self, value: &T) -> Result<()> {
        self.writer.check_no_frame()?;
        // SAFETY: the handles are open, and a value that needs no encoding is its bytes.
        let result = unsafe {
            if Self::NEEDS_ENCODING {
                self.stage(value);
                sys::snapbus_commit(self.writer.native)
            } else {
                sys::snapbus_publish(self.native, ptr::from_ref(value).cast(), T::SIZE)
            }
        };
        checked(result).map(drop)
    }

    /// Whether a watch or a feed covers the key, so that its value is worth computing.
    pub fn is_watched(&self) -> Result<bool> {
        self.writer.check_not_filling()?;
        // SAFETY: it is open.
        Ok(checked(unsafe { sys::snapbus_watched(self.native) })? != 0)
    }

    /// After a failure, the commit fails too.
    #[inline]
    pub(crate) fn stage(&self, value: &T) {
        let mut place = ptr::null_mut();
        // SAFETY: as in publish(); and the place has the size that was asked for.
        unsafe {
            if !Self::NEEDS_ENCODING {
                sys::snapbus_stage(self.native, ptr::from_ref(value).cast(), T::SIZE);
            } else if sys::snapbus_reserve(self.native, value.size(), &mut place) == 0 {
                value.encode(place);
            }
        }
    }
}

impl<T> Drop for Slot<'_, T> {
    fn drop(&mut self) {
        if let Some(dropped) = self.writer.filling.borrow_mut().as_mut() {
            return dropped.push(self.native);
        }
        // SAFETY: it is this object's, and its writer is still open.
        unsafe { sys::snapbus_slot_close(self.native) }
    }
}
