//! The keys that match patterns, at one generation.

use std::borrow::Cow;
use std::ffi::CStr;
use std::marker::PhantomData;
use std::{ptr, slice};

use crate::error::{checked, with_patterns, Result, Text};
use crate::key::decode_copy;
use crate::{sys, Identity, Info, Position, Reader, Value};

/// The keys that match patterns, at one generation.
pub struct Snapshot<'r, T> {
    native: *mut sys::Snapshot,
    marker: PhantomData<(&'r Reader, T)>,
}

// SAFETY: a snapshot serves any one thread at a time.
unsafe impl<T: Send> Send for Snapshot<'_, T> {}

/// A key in a snapshot.
pub struct Item<'s, T> {
    /// A copy, since the library updates an item's flags when it is asked for it again.
    native: sys::Item,
    marker: PhantomData<&'s T>,
}

impl<'r, T: Value> Snapshot<'r, T> {
    pub(crate) fn open(
        reader: &'r Reader,
        patterns: &[&str],
        type_text: Option<&str>,
    ) -> Result<Self> {
        let type_text = Text::new(type_text)?;
        let options = sys::SnapshotOptions {
            struct_size: sys::struct_size::<sys::SnapshotOptions>(),
            flags: 0,
            type_text: type_text.as_ptr(),
        };
        let mut native = ptr::null_mut();
        // SAFETY: the arguments outlive the call.
        with_patterns(patterns, |list| unsafe {
            sys::snapbus_snapshot_open(
                reader.native,
                list.as_ptr(),
                list.len(),
                &options,
                &mut native,
            )
        })?;
        Ok(Self {
            native,
            marker: PhantomData,
        })
    }

    /// Copies what has changed, and returns the number of changes.
    pub fn refresh(&mut self) -> Result<usize> {
        // SAFETY: no item is borrowed.
        let count = checked(unsafe { sys::snapbus_snapshot_refresh(self.native) })?;
        Ok(count as usize)
    }

    /// That of the latest change among its keys.
    pub fn generation(&self) -> u64 {
        // SAFETY: it is open.
        unsafe { sys::snapbus_snapshot_generation(self.native) }
    }

    /// The place from which a feed goes on after this snapshot.
    pub fn position(&self) -> Position {
        // SAFETY: it is open.
        unsafe {
            Position {
                bus_id: sys::snapbus_snapshot_bus_id(self.native),
                generation: sys::snapbus_snapshot_bus_generation(self.native),
            }
        }
    }

    /// The number of its keys.
    pub fn len(&self) -> usize {
        // SAFETY: it is open.
        unsafe { sys::snapbus_snapshot_count(self.native) }
    }

    /// Whether it has no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its keys, in no particular order.
    pub fn items(&self) -> impl Iterator<Item = Item<'_, T>> {
        // SAFETY: any index is allowed.
        (0..).map_while(|i| unsafe { self.item(sys::snapbus_snapshot_item(self.native, i)) })
    }

    /// What the last refresh changed, with deleted keys.
    pub fn changes(&self) -> impl Iterator<Item = Item<'_, T>> {
        // SAFETY: any index is allowed.
        (0..).map_while(|i| unsafe { self.item(sys::snapbus_snapshot_change(self.native, i)) })
    }

    /// The item of a key, if the key has a value.
    pub fn find(&self, key: &str) -> Option<Item<'_, T>> {
        let key = Text::new(key).ok()?;
        // SAFETY: the text outlives the call.
        unsafe { self.item(sys::snapbus_snapshot_find(self.native, key.as_ptr())) }
    }

    /// # Safety
    /// It is null, or one of this snapshot's.
    unsafe fn item(&self, native: *const sys::Item) -> Option<Item<'_, T>> {
        (!native.is_null()).then(|| Item {
            native: native.read(),
            marker: PhantomData,
        })
    }
}

impl<'s, T: Value> Item<'s, T> {
    /// The key's name.
    pub fn key(&self) -> Cow<'s, str> {
        // SAFETY: it lasts until the next refresh.
        unsafe { CStr::from_ptr(self.native.key) }.to_string_lossy()
    }

    /// The key's type.
    pub fn type_text(&self) -> Cow<'s, str> {
        // SAFETY: it lasts until the next refresh.
        unsafe { CStr::from_ptr(self.native.type_text) }.to_string_lossy()
    }

    /// What is known of the value.
    pub fn info(&self) -> Info {
        self.native.info
    }

    /// Who has committed the value, if that is known.
    pub fn writer(&self) -> Option<Identity> {
        // SAFETY: it is null, or lasts until the next refresh.
        unsafe { self.native.writer.as_ref() }.copied()
    }

    /// Versions that were missed before this one.
    pub fn skipped(&self) -> u64 {
        self.native.skipped
    }

    /// A copy, or `None` for a deleted key.
    pub fn value(&self) -> Result<Option<T>> {
        if self.native.value.is_null() {
            return Ok(None);
        }
        // SAFETY: this is the snapshot's own copy, which lasts until the next refresh.
        let bytes =
            unsafe { slice::from_raw_parts(self.native.value, self.native.info.size as usize) };
        decode_copy(bytes).map(Some)
    }
}

impl<T> Drop for Snapshot<'_, T> {
    fn drop(&mut self) {
        // SAFETY: it is this object's, and its reader is still open.
        unsafe { sys::snapbus_snapshot_close(self.native) }
    }
}
