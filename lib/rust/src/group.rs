//! Reading several keys at one generation.

use std::ffi::c_int;
use std::ptr;

use crate::error::{checked, Result};
use crate::{sys, Info, Key, Value};

/// A tuple of two to eight keys of one reader.
pub trait Keys: sealed::Members {}

mod sealed {
    pub trait Members {
        type Values<'a>
        where
            Self: 'a;

        /// Points the readings at the keys' buffers. Returns whether any had to grow.
        fn aim(&mut self, readings: &mut super::Readings) -> bool;
        fn values(&mut self, readings: &mut super::Readings) -> crate::Result<Self::Values<'_>>;
    }
}

pub struct Readings {
    list: Vec<sys::Reading>,
    /// For each key: its buffer has passed the check, and has not been written since.
    is_checked: Vec<bool>,
}

// SAFETY: the pointers are to keys that move with it, and to their buffers.
unsafe impl Send for Readings {}

impl Readings {
    fn aim<T: Value>(&mut self, index: usize, key: &mut Key<T>) -> bool {
        if index == self.list.len() {
            self.list.push(sys::Reading {
                key: key.native,
                buffer: ptr::null_mut(),
                size: 0,
                info: Info::default(),
                bus_id: 0,
                changed: 0,
                reserved: 0,
            });
            self.is_checked.push(false);
        }
        let reading = &mut self.list[index];
        let has_grown = T::VARIES && key.grow(reading.info.size as usize);
        (reading.buffer, reading.size) = key.buffer();
        has_grown
    }

    fn read(&mut self) -> c_int {
        let list = &mut self.list;
        // SAFETY: each reading has its key's buffer and size.
        let result =
            unsafe { sys::snapbus_read_many(list.as_mut_ptr(), list.len(), ptr::null_mut()) };
        for (reading, is_checked) in list.iter().zip(&mut self.is_checked) {
            *is_checked &= result >= 0 && reading.changed == 0;
        }
        result
    }

    fn value<'a, T: Value>(&mut self, index: usize, key: &'a mut Key<T>) -> Result<Option<&'a T>> {
        let reading = &self.list[index];
        if reading.info.flags & sys::DELETED != 0 {
            return Ok(None);
        }
        if !self.is_checked[index] {
            key.check(reading.info.size as usize)?;
            self.is_checked[index] = true;
        }
        // SAFETY: it is checked.
        Ok(unsafe { key.last_value() })
    }
}

macro_rules! tuple {
    ($($T:ident $index:tt),*) => {
        impl<'r, $($T: Value),*> Keys for ($(Key<'r, $T>,)*) {}

        impl<'r, $($T: Value),*> sealed::Members for ($(Key<'r, $T>,)*) {
            type Values<'a> = ($(Option<&'a $T>,)*) where Self: 'a;

            fn aim(&mut self, readings: &mut Readings) -> bool {
                $(readings.aim($index, &mut self.$index))|*
            }

            fn values(&mut self, readings: &mut Readings) -> Result<Self::Values<'_>> {
                Ok(($(readings.value($index, &mut self.$index)?,)*))
            }
        }
    };
}
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);

/// Keys that are read together.
pub struct Group<K> {
    keys: K,
    readings: Readings,
}

impl<K: Keys> Group<K> {
    pub fn new(mut keys: K) -> Self {
        let mut readings = Readings {
            list: Vec::new(),
            is_checked: Vec::new(),
        };
        keys.aim(&mut readings);
        Self { keys, readings }
    }

    /// A tuple with an `Option<&T>` for each key, all of one generation. It copies what changed.
    pub fn read(&mut self) -> Result<K::Values<'_>> {
        self.keys.aim(&mut self.readings);
        let mut result = self.readings.read();
        while result == -libc::EMSGSIZE && self.keys.aim(&mut self.readings) {
            result = self.readings.read();
        }
        checked(result)?;
        self.keys.values(&mut self.readings)
    }

    /// Of the key at this place in the tuple, as of the last read.
    pub fn info(&self, index: usize) -> Info {
        self.readings.list[index].info
    }
}
