//! Reading several keys at one generation.

use std::ffi::c_int;
use std::ptr;

use crate::error::{checked, Result};
use crate::{sys, Info, Key, Value};

/// Keys of one reader: a [`Key`], a `Vec` of keys of one type, or a tuple of up to twelve of these,
/// which may be tuples themselves.
pub trait Keys: sealed::Members {}

mod sealed {
    use super::Readings;

    /// Each call starts at the reading `next`, and moves that past its own keys.
    pub trait Members {
        type Values<'a>
        where
            Self: 'a;

        /// Points the readings at the keys' buffers. Returns whether any had to grow.
        fn aim(&mut self, readings: &mut Readings, next: &mut usize) -> bool;

        /// Checks the values that have changed, and lends them all.
        fn values<'a>(
            &'a mut self,
            list: &'a [crate::sys::Reading],
            is_checked: &mut [bool],
            next: &mut usize,
        ) -> crate::Result<Self::Values<'a>>;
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
        if list.is_empty() {
            return 0;
        }
        // SAFETY: each reading has its key's buffer and size.
        let result =
            unsafe { sys::snapbus_read_many(list.as_mut_ptr(), list.len(), ptr::null_mut()) };
        for (reading, is_checked) in list.iter().zip(&mut self.is_checked) {
            *is_checked &= result >= 0 && reading.changed == 0;
        }
        result
    }
}

/// # Safety
/// The key has a value if and only if the reading says so, and it has been checked.
unsafe fn value_of<'a, T: Value>(key: &'a Key<T>, reading: &sys::Reading) -> Option<&'a T> {
    if reading.info.flags & sys::DELETED != 0 {
        return None;
    }
    key.last_value()
}

impl<T: Value> Keys for Key<'_, T> {}

impl<T: Value> sealed::Members for Key<'_, T> {
    type Values<'a>
        = Option<&'a T>
    where
        Self: 'a;

    fn aim(&mut self, readings: &mut Readings, next: &mut usize) -> bool {
        *next += 1;
        readings.aim(*next - 1, self)
    }

    fn values<'a>(
        &'a mut self,
        list: &'a [sys::Reading],
        is_checked: &mut [bool],
        next: &mut usize,
    ) -> Result<Option<&'a T>> {
        let (reading, is_checked) = (&list[*next], &mut is_checked[*next]);
        *next += 1;
        if reading.info.flags & sys::DELETED == 0 && !*is_checked {
            self.check(reading.info.size as usize)?;
            *is_checked = true;
        }
        // SAFETY: it is checked.
        Ok(unsafe { value_of(self, reading) })
    }
}

/// The values of a `Vec` of keys in a [`Group`].
pub struct Values<'a, 'r, T> {
    keys: &'a [Key<'r, T>],
    readings: &'a [sys::Reading],
}

impl<'a, 'r, T: Value> Values<'a, 'r, T> {
    /// That of the key at this place. `None` if the key has no value, or past the end.
    pub fn get(&self, index: usize) -> Option<&'a T> {
        // SAFETY: each was checked when this was made.
        unsafe { value_of(self.keys.get(index)?, &self.readings[index]) }
    }

    /// One for each key, in their order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&'a T>> + use<'_, 'a, 'r, T> {
        (0..self.keys.len()).map(|index| self.get(index))
    }
}

impl<T: Value> Keys for Vec<Key<'_, T>> {}

impl<'r, T: Value> sealed::Members for Vec<Key<'r, T>> {
    type Values<'a>
        = Values<'a, 'r, T>
    where
        Self: 'a;

    fn aim(&mut self, readings: &mut Readings, next: &mut usize) -> bool {
        self.iter_mut()
            .fold(false, |has_grown, key| has_grown | key.aim(readings, next))
    }

    fn values<'a>(
        &'a mut self,
        list: &'a [sys::Reading],
        is_checked: &mut [bool],
        next: &mut usize,
    ) -> Result<Self::Values<'a>> {
        let readings = &list[*next..][..self.len()];
        for key in self.iter_mut() {
            key.values(list, is_checked, next)?;
        }
        Ok(Values {
            keys: self,
            readings,
        })
    }
}

macro_rules! tuples {
    ([$($T:ident $index:tt)*]) => {};
    ([$($T:ident $index:tt)*] $Last:ident $last:tt $($rest:tt)*) => {
        tuples!(@one $($T $index)* $Last $last);
        tuples!([$($T $index)* $Last $last] $($rest)*);
    };
    (@one $($T:ident $index:tt)*) => {
        impl<$($T: Keys),*> Keys for ($($T,)*) {}

        impl<$($T: Keys),*> sealed::Members for ($($T,)*) {
            type Values<'a> = ($($T::Values<'a>,)*) where Self: 'a;

            fn aim(&mut self, readings: &mut Readings, next: &mut usize) -> bool {
                $(self.$index.aim(readings, next))|*
            }

            fn values<'a>(
                &'a mut self,
                list: &'a [sys::Reading],
                is_checked: &mut [bool],
                next: &mut usize,
            ) -> Result<Self::Values<'a>> {
                Ok(($(self.$index.values(list, is_checked, next)?,)*))
            }
        }
    };
}
tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);

/// Keys that are read together.
pub struct Group<K> {
    keys: K,
    readings: Readings,
}

impl<K: Keys> Group<K> {
    /// It has read nothing yet.
    pub fn new(mut keys: K) -> Self {
        let mut readings = Readings {
            list: Vec::new(),
            is_checked: Vec::new(),
        };
        keys.aim(&mut readings, &mut 0);
        Self { keys, readings }
    }

    /// An `Option<&T>` for each key and [`Values`] for each `Vec`, in the shape of the keys and all
    /// of one generation. It copies only what has changed.
    pub fn read(&mut self) -> Result<K::Values<'_>> {
        self.keys.aim(&mut self.readings, &mut 0);
        let mut result = self.readings.read();
        while result == -libc::EMSGSIZE && self.keys.aim(&mut self.readings, &mut 0) {
            result = self.readings.read();
        }
        checked(result)?;
        let Readings { list, is_checked } = &mut self.readings;
        self.keys.values(list, is_checked, &mut 0)
    }

    /// Of the key at this place among all the keys, as of the last read.
    pub fn info(&self, index: usize) -> Info {
        self.readings.list[index].info
    }
}
