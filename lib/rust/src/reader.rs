//! A mapped bus, and the handles that it gives.

use std::ptr;

use crate::error::{checked, Result, Text};
use crate::{
    sys, Feed, FeedOptions, Identity, Info, Key, OnGap, Snapshot, Status, Value, Watch,
    WatchOptions,
};

/// Whether a reader also takes a record that has other fields besides its own, in any order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accept {
    /// Only its own type.
    Exact,
    /// Any record that has its fields under the same names.
    Grown,
}

impl Accept {
    pub(crate) fn type_text<T: Value>(self) -> String {
        let mut text = T::type_text();
        if self == Self::Grown && text.ends_with('}') {
            text.insert_str(text.len() - 1, ",...");
        }
        text
    }
}

/// The options of [`Reader::open_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ReaderOptions<'a> {
    /// The bus need not exist yet. Reads fail as stale until [`Reader::reopen`] has found it, and
    /// a watch does so once the bus is there.
    pub lazy: bool,
    /// Accept the bus if, and only if, this user owns it.
    pub owner: Option<u32>,
    /// Its name in the list of clients. `None` is that of the program.
    pub name: Option<&'a str>,
}

/// A bus, mapped read-only.
pub struct Reader {
    pub(crate) native: *mut sys::Reader,
    was_reopened: bool,
}

// SAFETY: threads may share a reader, except for reopen(), which takes it alone.
unsafe impl Send for Reader {}
unsafe impl Sync for Reader {}

impl Reader {
    /// `None` is `$SNAPBUS_BUS`, or else "default".
    pub fn open(bus: Option<&str>) -> Result<Self> {
        Self::open_as(None, bus)
    }

    /// The same, with a name for the list of clients. `None` is that of the program.
    pub fn open_as(name: Option<&str>, bus: Option<&str>) -> Result<Self> {
        let options = ReaderOptions {
            name,
            ..Default::default()
        };
        Self::open_with(bus, options)
    }

    /// The same, with options.
    pub fn open_with(bus: Option<&str>, given: ReaderOptions) -> Result<Self> {
        let name = Text::new(given.name)?;
        let bus = Text::new(bus)?;
        let options = sys::ReaderOptions {
            struct_size: sys::struct_size::<sys::ReaderOptions>(),
            // Never SNAPBUS_FOLLOW: a read would then unmap the bus under other threads' handles.
            flags: sys::flag_if(given.lazy, sys::LAZY)
                | sys::flag_if(given.owner.is_some(), sys::CHECK_OWNER),
            owner: given.owner.unwrap_or(0),
            name: name.as_ptr(),
        };
        let mut native = ptr::null_mut();
        // SAFETY: the arguments outlive the call.
        checked(unsafe { sys::snapbus_reader_open(bus.as_ptr(), &options, &mut native) })?;
        Ok(Self {
            native,
            was_reopened: false,
        })
    }

    /// The answer to `ESTALE`: drop the reader's handles, call this, and take them again.
    pub fn reopen(&mut self) -> Result<()> {
        // SAFETY: no handle of this reader is in use.
        checked(unsafe { sys::snapbus_reader_reopen(self.native) })?;
        self.was_reopened = true;
        Ok(())
    }

    /// Whether a writer holds the bus, though it may be suspended.
    pub fn is_writer_alive(&self) -> Result<bool> {
        Ok(self.status()?.is_writer_alive())
    }

    /// The bus's figures, such as its generation and the size of its log.
    pub fn status(&self) -> Result<Status> {
        let mut status = Status::default();
        status.struct_size = sys::struct_size::<Status>();
        // SAFETY: the struct has that size.
        checked(unsafe { sys::snapbus_reader_status(self.native, &mut status) })?;
        Ok(status)
    }

    /// Who has committed a version that was read from this bus, if that is known.
    pub fn writer_of(&self, info: &Info) -> Option<Identity> {
        let mut writer = Identity::EMPTY;
        // SAFETY: it is open.
        let result = unsafe { sys::snapbus_identify(self.native, info.writer, &mut writer) };
        (result == 0).then_some(writer)
    }

    /// The key need not exist yet. `EPROTOTYPE`, here or from a read: it has another type.
    pub fn key<T: Value>(&self, name: &str) -> Result<Key<'_, T>> {
        self.key_accepting(name, Accept::Exact)
    }

    /// The same, and with [`Accept::Grown`] it takes its fields by name.
    pub fn key_accepting<T: Value>(&self, name: &str, accept: Accept) -> Result<Key<'_, T>> {
        self.open_key(name, Some(&accept.type_text::<T>()))
    }

    /// The bytes of a key of any type.
    pub fn raw_key(&self, name: &str) -> Result<Key<'_, Vec<u8>>> {
        self.open_key(name, None)
    }

    /// Of keys that all have T's type. It is empty until its first refresh.
    pub fn snapshot<T: Value>(&self, patterns: &[&str], accept: Accept) -> Result<Snapshot<'_, T>> {
        Snapshot::open(self, patterns, Some(&accept.type_text::<T>()))
    }

    /// Of the bytes of keys of any types.
    pub fn raw_snapshot(&self, patterns: &[&str]) -> Result<Snapshot<'_, Vec<u8>>> {
        Snapshot::open(self, patterns, None)
    }

    /// Watches the keys that match, which need not exist yet.
    pub fn watch(&self, patterns: &[&str], options: WatchOptions) -> Result<Watch<'_>> {
        Watch::open(self, patterns, options)
    }

    /// Follows every commit of the keys that match, which need not exist yet.
    pub fn feed(&self, patterns: &[&str], on_gap: OnGap, options: FeedOptions) -> Result<Feed<'_>> {
        Feed::open(self, patterns, on_gap, options)
    }

    fn open_key<T: Value>(&self, name: &str, type_text: Option<&str>) -> Result<Key<'_, T>> {
        let name = Text::new(name)?;
        let type_text = Text::new(type_text)?;
        let mut native = ptr::null_mut();
        // SAFETY: the arguments outlive the call.
        checked(unsafe {
            sys::snapbus_key_open(self.native, name.as_ptr(), type_text.as_ptr(), &mut native)
        })?;
        Ok(Key::new(native, self.was_reopened))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // SAFETY: its handles borrow it, so none is used again.
        unsafe { sys::snapbus_reader_close(self.native) }
    }
}
