//! Values that are written or read where they lie in the bus.

use std::marker::PhantomData;
use std::mem;
use std::{ptr, slice};

use crate::error::{checked, Error, Result};
use crate::key::absent;
use crate::{sys, Frame, Info, Key, Slot, Value};

const TRIES: usize = 8;

/// A value in the bus, as a row of `E`. The writer can overwrite it at any moment, so it gives
/// copies of its elements and never a reference. It lasts for one call:
/// ```compile_fail
/// fn keep(key: &mut snapbus::Key<Vec<u8>>) {
///     let kept = key.read_in_place(|bytes: snapbus::Shared<u8>| bytes);
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Shared<'a, E> {
    first: *const E,
    count: usize,
    call: PhantomData<&'a E>,
}

impl<'a, E: Value> Shared<'a, E> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// A copy of one element, or `None` past the end.
    #[inline]
    pub fn get(&self, index: usize) -> Option<E> {
        // SAFETY: the element is mapped and aligned, and any bytes are an `E`. Another mapping may
        // change them, so the read is volatile.
        (index < self.count).then(|| unsafe { self.first.add(index).read_volatile() })
    }

    /// Copies of the elements, in order.
    pub fn iter(&self) -> impl Iterator<Item = E> + 'a {
        let all = Self { ..*self };
        (0..self.count).filter_map(move |index| all.get(index))
    }

    /// The first element, for a device or a foreign function that only reads.
    pub fn as_ptr(&self) -> *const E {
        self.first
    }
}

impl<T: Value> Key<'_, T> {
    /// Calls `look` with the newest value where it lies in the bus, as a row of numbers or of
    /// arrays or records of numbers. Gives what `look` returns, or `None` if the key has no value.
    ///
    /// The writer can overwrite the value meanwhile. The result is then dropped and `look` is called
    /// again, so `look` should change nothing else. `EAGAIN`: that has happened each time; a greater
    /// depth cures it. `EINVAL`: the value is no row of `E`.
    pub fn read_in_place<E: Value, R>(
        &mut self,
        mut look: impl FnMut(Shared<'_, E>) -> R,
    ) -> Result<Option<(R, Info)>> {
        const {
            assert!(
                E::IS_PLAIN,
                "an element in place has only numbers, and no padding"
            )
        };
        let mut result = 0;
        for _ in 0..TRIES {
            let (mut value, mut info) = (ptr::null(), Info::default());
            // SAFETY: it is open. The bytes stay mapped while this key borrows its reader.
            result = unsafe { sys::snapbus_borrow(self.native, 0, &mut value, &mut info) };
            if result == -libc::EAGAIN {
                continue;
            }
            if result <= 0 {
                break;
            }
            let (first, size) = (value.cast::<E>(), info.size as usize);
            let is_row = first.is_aligned() && size % E::SIZE == 0;
            let answer = is_row.then(|| {
                look(Shared {
                    first,
                    count: size / E::SIZE,
                    call: PhantomData,
                })
            });
            // SAFETY: it is open.
            result = unsafe { sys::snapbus_borrow_check(self.native) };
            if result == 0 {
                let why = || Error::new(libc::EINVAL, "the value is no row of these elements");
                return Ok(Some((answer.ok_or_else(why)?, info)));
            }
        }
        absent(result)
    }
}

impl Frame<'_> {
    /// Puts a value that `fill` writes where it will lie. The type has only numbers, and no
    /// padding. The value starts out as any bytes, so set all of it.
    ///
    /// During `fill`, the other calls of this writer and its slots fail with `EBUSY`.
    /// ```compile_fail
    /// fn flag(frame: snapbus::Frame, slot: &snapbus::Slot<bool>) {
    ///     let _ = frame.put_in_place(slot, |on| *on = true);
    /// }
    /// let _: fn(_, _) = std::hint::black_box(flag);
    /// ```
    pub fn put_in_place<T: Value>(self, slot: &Slot<T>, fill: impl FnOnce(&mut T)) -> Self {
        self.reserve(slot, 1, |one: &mut [T]| {
            fill(&mut one[0]);
            1
        })
    }

    /// The same for up to `count` elements of a vector. `fill` returns how many it has set.
    pub fn put_elements_in_place<E: Value>(
        self,
        slot: &Slot<Vec<E>>,
        count: usize,
        fill: impl FnOnce(&mut [E]) -> usize,
    ) -> Self {
        const { assert!(!<Vec<E>>::HAS_SPANS, "these elements do not lie in one row") };
        self.reserve(slot, count, fill)
    }

    fn reserve<T, E: Value>(
        self,
        slot: &Slot<T>,
        count: usize,
        fill: impl FnOnce(&mut [E]) -> usize,
    ) -> Self {
        const {
            assert!(
                E::IS_PLAIN,
                "a value in place has only numbers, and no padding"
            )
        };
        if let Err(error) = self.check_slot(slot) {
            return self.fail(error);
        }
        let size_of = |count: usize| count.saturating_mul(mem::size_of::<E>());
        let mut place = ptr::null_mut();
        // SAFETY: it is open.
        let reserved = unsafe { sys::snapbus_reserve(slot.native, size_of(count), &mut place) };
        if let Err(error) = checked(reserved) {
            return self.fail(error);
        }
        let first = place.cast::<E>();
        assert!(first.is_aligned() && !first.is_null());
        // SAFETY: the place has that many elements, and is this call's alone while the writer
        // refuses other calls. An owner's is mapped memory, and a producer's, which can be fresh
        // from malloc(), is cleared. Any bytes are an `E`.
        let elements = unsafe {
            if !slot.writer.is_owner {
                first.write_bytes(0, count);
            }
            slice::from_raw_parts_mut(first, count)
        };
        let filling = slot.writer.begin_filling();
        let kept = fill(elements);
        drop(filling);
        if kept != count {
            // SAFETY: it is open. If this fails, so does the commit.
            unsafe { sys::snapbus_shorten(slot.native, size_of(kept)) };
        }
        self
    }
}
