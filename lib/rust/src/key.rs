//! Reading one key.

use std::ffi::{c_int, c_void, CStr};
use std::marker::PhantomData;
use std::time::Duration;
use std::{mem, ptr, slice};

use crate::error::{checked, time_ns, Error, Result};
use crate::type_check::check_spans;
use crate::{sys, Reader, Value};

/// The present time on the clock of [`Info::time`], which is `CLOCK_MONOTONIC`.
pub fn now() -> Duration {
    // SAFETY: zeros are a timespec, and the call writes only that.
    let time = unsafe {
        let mut time: libc::timespec = mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// What is known of a value.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Info {
    /// It rises with each commit of the key.
    pub version: u64,
    /// The commit that wrote it.
    pub generation: u64,
    time_ns: i64,
    /// In bytes.
    pub size: u32,
    pub(crate) flags: u32,
    /// The version with which its history started, as a new key or type.
    pub first_version: u64,
    pub(crate) writer: u64,
}

impl Info {
    /// When it was committed, on `CLOCK_MONOTONIC`.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.time_ns.max(0) as u64)
    }

    /// Whether it was older than its key's maximum age when it was read.
    pub fn is_stale(&self) -> bool {
        self.flags & sys::STALE != 0
    }
}

/// A position in a key's history. The default is before its first version.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    /// The last version that was read. Set it to start after another.
    pub version: u64,
    /// Versions that left the history before they were read.
    pub lost: u64,
    bus_id: u64,
}

#[repr(C, align(64))]
#[derive(Clone, Copy)]
struct Line([u8; 64]);

#[cold]
pub(crate) fn invalid_value() -> Error {
    Error::new(
        libc::EBADMSG,
        "the value has a bool, an enum or text that is not valid",
    )
}

/// The value in bytes that a snapshot or a feed has copied.
#[inline]
pub(crate) fn decode_copy<T: Value>(bytes: &[u8]) -> Result<T> {
    check_spans::<T>(bytes)?;
    // A record that has grown by an array can end within T's padding.
    if bytes.len() < T::SIZE {
        let mut padded = bytes.to_vec();
        padded.resize(T::SIZE, 0);
        return T::decode(&padded, None).ok_or_else(invalid_value);
    }
    T::decode(bytes, None).ok_or_else(invalid_value)
}

/// A handle to a key, with the reader's own copy of its value.
///
/// A read gives `None` where the key has no value, and `EBADMSG` for one that is not a valid `T`.
/// One that succeeds or gives `None` allocates only for a value that is the longest so far.
pub struct Key<'r, T> {
    pub(crate) native: *mut sys::Key,
    lines: Vec<Line>,
    decoded: Option<Box<Option<T>>>,
    /// The caller's version may be an old bus's, until this key has given it one of the new bus.
    doubts_version: bool,
    reader: PhantomData<&'r Reader>,
}

// SAFETY: a key serves any one thread at a time.
unsafe impl<T: Send> Send for Key<'_, T> {}

impl<T: Value> Key<'_, T> {
    pub(crate) fn new(native: *mut sys::Key, is_after_reopen: bool) -> Self {
        let decoded = T::VARIES.then(Box::default);
        let mut key = Self {
            native,
            lines: Vec::new(),
            decoded,
            doubts_version: is_after_reopen,
            reader: PhantomData,
        };
        key.grow(T::SIZE);
        key
    }

    /// The newest value.
    #[inline]
    pub fn read(&mut self) -> Result<Option<&T>> {
        if T::VARIES {
            let Some(info) = self.copy_newest()? else {
                return Ok(None);
            };
            return self.value(info.size as usize);
        }
        let (to, size) = self.buffer();
        // SAFETY: the buffer has that size.
        match unsafe { sys::snapbus_read(self.native, to, size, ptr::null_mut()) } {
            0 => self.value(size),
            result => absent(result),
        }
    }

    /// The newest value, with its version and its time.
    #[inline]
    pub fn read_with_info(&mut self) -> Result<Option<(&T, Info)>> {
        let copied = self.copy_newest()?;
        self.value_with_info(copied)
    }

    /// The newest value, if its version is above this one. Spin on this.
    ///
    /// Versions start again on a new bus. So a key that was taken after [`Reader::reopen`] ignores
    /// `version` until it has given you a value with its `Info`.
    #[inline]
    pub fn read_newer(&mut self, version: u64) -> Result<Option<(&T, Info)>> {
        let version = if self.doubts_version { 0 } else { version };
        // SAFETY: as in read().
        let copied = self.copy(1, |key, to, size, info| unsafe {
            sys::snapbus_read_newer(key, version, to, size, info)
        })?;
        self.value_with_info(copied)
    }

    /// The oldest version in the history that is after the cursor.
    pub fn read_next(&mut self, cursor: &mut Cursor) -> Result<Option<(&T, Info)>> {
        // SAFETY: as in read().
        let copied = self.copy(1, |key, to, size, info| unsafe {
            sys::snapbus_read_next(key, cursor, to, size, info)
        })?;
        self.value_with_info(copied)
    }

    /// That version, or `None` if the history does not hold it.
    pub fn read_version(&mut self, version: u64) -> Result<Option<(&T, Info)>> {
        // SAFETY: as in read().
        let copied = self.copy(0, |key, to, size, info| unsafe {
            sys::snapbus_read_version(key, version, to, size, info)
        })?;
        self.value_with_info(copied)
    }

    /// The value that was the newest at a time of [`now`]'s clock, or `None` if the history does
    /// not hold it.
    pub fn read_at(&mut self, time: Duration) -> Result<Option<(&T, Info)>> {
        // SAFETY: as in read().
        let copied = self.copy(0, |key, to, size, info| unsafe {
            sys::snapbus_read_at(key, time_ns(time), to, size, info)
        })?;
        self.value_with_info(copied)
    }

    /// The type that the key has on the bus, or `None` if it has no value.
    pub fn type_text(&mut self) -> Result<Option<String>> {
        let mut text = vec![0; sys::TYPE_MAX + 1];
        // SAFETY: the buffer has that size, and after a success it holds a text.
        unsafe {
            match sys::snapbus_key_type(self.native, text.as_mut_ptr(), text.len(), ptr::null_mut())
            {
                0.. => Ok(Some(CStr::from_ptr(text.as_ptr()).to_string_lossy().into())),
                result => absent(result),
            }
        }
    }

    /// Faults in the key's memory, so that its reads take no page fault until it grows or moves.
    pub fn prefault(&mut self) -> Result<()> {
        // SAFETY: it is open.
        checked(unsafe { sys::snapbus_key_prefault(self.native) }).map(drop)
    }

    #[inline]
    fn copy_newest(&mut self) -> Result<Option<Info>> {
        // SAFETY: as in read().
        self.copy(0, |key, to, size, info| unsafe {
            sys::snapbus_read(key, to, size, info)
        })
    }

    #[inline]
    fn value_with_info(&mut self, copied: Option<Info>) -> Result<Option<(&T, Info)>> {
        let Some(info) = copied else {
            return Ok(None);
        };
        self.check(info.size as usize)?;
        self.doubts_version = false;
        // SAFETY: it has just been checked.
        Ok(unsafe { self.last_value() }.zip(copied))
    }

    /// `call` returns `copied` if it has copied a value.
    #[inline]
    fn copy(
        &mut self,
        copied: c_int,
        mut call: impl FnMut(*mut sys::Key, *mut c_void, usize, *mut Info) -> c_int,
    ) -> Result<Option<Info>> {
        let mut info = Info::default();
        loop {
            let (to, size) = self.buffer();
            let result = call(self.native, to, size, &mut info);
            if result == copied {
                return Ok(Some(info));
            }
            if result == 0 {
                return Ok(None);
            }
            if result != -libc::EMSGSIZE || !T::VARIES || !self.grow(info.size as usize) {
                return absent(result);
            }
        }
    }

    #[inline]
    pub(crate) fn buffer(&mut self) -> (*mut c_void, usize) {
        let room = mem::size_of_val(self.lines.as_slice());
        let size = if T::VARIES { room } else { T::SIZE };
        (self.lines.as_mut_ptr().cast(), size)
    }

    /// Returns whether the buffer was smaller.
    pub(crate) fn grow(&mut self, size: usize) -> bool {
        let count = size.div_ceil(mem::size_of::<Line>());
        let grows = count > self.lines.len();
        if grows {
            self.lines.resize(count, Line([0; 64]));
        }
        grows
    }

    /// Checks that the buffer's first `size` bytes are a value.
    #[inline]
    pub(crate) fn check(&mut self, size: usize) -> Result<()> {
        let (start, room) = self.buffer();
        let size = size.clamp(T::SIZE, room);
        // SAFETY: the lines hold that many, and the library is done with them.
        let bytes = unsafe { slice::from_raw_parts(start.cast::<u8>(), size) };
        check_spans::<T>(bytes)?;
        let is_valid = if let (true, Some(decoded)) = (T::VARIES, &mut self.decoded) {
            **decoded = T::decode(bytes, decoded.take());
            decoded.is_some()
        } else {
            T::is_valid(bytes)
        };
        if !is_valid {
            return Err(invalid_value());
        }
        Ok(())
    }

    #[inline]
    fn value(&mut self, size: usize) -> Result<Option<&T>> {
        self.check(size)?;
        // SAFETY: it has just been checked.
        Ok(unsafe { self.last_value() })
    }

    /// # Safety
    /// `check()` has succeeded since the buffer was last written.
    #[inline]
    pub(crate) unsafe fn last_value(&self) -> Option<&T> {
        if T::VARIES {
            return self.decoded.as_deref()?.as_ref();
        }
        Some(&*self.lines.as_ptr().cast())
    }
}

#[cold]
pub(crate) fn absent<T>(result: c_int) -> Result<Option<T>> {
    if result != -libc::ENOENT && result != -libc::ENODATA {
        checked(result)?;
    }
    Ok(None)
}

impl<T> Drop for Key<'_, T> {
    fn drop(&mut self) {
        // SAFETY: it is this object's, and its reader is still open.
        unsafe { sys::snapbus_key_close(self.native) }
    }
}
