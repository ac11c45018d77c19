//! Writers and their slots.

use std::cell::Cell;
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
    pub size: u64,
    pub max_slots: u32,
    pub mode: u32,
    pub group: Option<u32>,
    pub wake_interval: Option<Duration>,
    /// The bytes of recent commits that feeds can read: 4 KiB to 1 GiB, on top of `size`.
    pub log_size: u64,
}

/// Zero and `None` are the defaults of `snapbus_connect_options`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConnectOptions {
    pub lazy: bool,
    pub nonblocking: bool,
    pub timeout: Option<Duration>,
    pub ring_size: u32,
}

/// Zero and `None` keep what the key has. `Duration::MAX` is for ever.
#[derive(Clone, Copy, Debug, Default)]
pub struct SlotOptions {
    pub depth: u32,
    pub capacity: u64,
    pub max_age: Option<Duration>,
    pub ttl: Option<Duration>,
    /// A put fails with `EPROTOTYPE` rather than change the key's type.
    pub keep_type: bool,
}

/// A writer and its slots serve one thread at a time:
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
    pub(crate) has_frame: Cell<bool>,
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
        Self::make(bus, |bus, made| unsafe {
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
                | sys::flag_if(given.nonblocking, sys::NONBLOCK),
            timeout_ns: option_ns(given.timeout),
            ring_size: given.ring_size,
            name: NonNull::new(name.as_ptr().cast_mut()),
            ..Default::default()
        };
        // SAFETY: the arguments outlive the call.
        Self::make(bus, |bus, made| unsafe {
            sys::snapbus_writer_connect(bus, &options, made)
        })
    }

    /// Removes a bus that has no writer, with its values.
    pub fn remove(bus: Option<&str>) -> Result<()> {
        let bus = Text::new(bus)?;
        // SAFETY: the text outlives the call.
        checked(unsafe { sys::snapbus_remove(bus.as_ptr()) }).map(drop)
    }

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

    /// `EBUSY`: another is open.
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
        call: impl FnOnce(sys::Text, &mut *mut sys::Writer) -> c_int,
    ) -> Result<Self> {
        let bus = Text::new(bus)?;
        let mut native = ptr::null_mut();
        checked(call(bus.as_ptr(), &mut native))?;
        Ok(Self {
            native,
            has_frame: Cell::new(false),
        })
    }

    fn open_slot<T>(&self, key: &str, type_text: &str, given: SlotOptions) -> Result<Slot<'_, T>> {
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
    native: *mut sys::Slot,
    pub(crate) writer: &'w Writer,
    value: PhantomData<T>,
}

impl<T: Value> Slot<'_, T> {
    /// Whether a value's memory is not what the bus is to have.
    const NEEDS_ENCODING: bool = T::VARIES || T::HAS_PADDING;

    /// `EBUSY`: a frame is open, which this would commit.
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

    /// Whether a watch covers the key.
    pub fn is_watched(&self) -> Result<bool> {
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
        // SAFETY: it is this object's, and its writer is still open.
        unsafe { sys::snapbus_slot_close(self.native) }
    }
}
