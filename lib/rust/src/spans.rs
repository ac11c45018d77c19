//! Values that have spans, whose parts lie in the order that `snapbus.h` gives them.
//!
//! The library checks that order. This code checks only what its own safety needs.

use std::ops::Range;
use std::slice;

use crate::value::encode_elements;
use crate::Value;

pub(crate) const SIZE: usize = 8;
pub(crate) const ALIGN: usize = 4;

/// Where a value ends, once `count` elements have been added at `end`.
#[inline]
pub(crate) fn end_of<E: Value>(count: usize, end: usize) -> usize {
    if count == 0 {
        return end;
    }
    end.next_multiple_of(E::PART_ALIGN) + count * E::PART_SIZE
}

/// A value that is being written. It starts as zeros.
pub struct Output<'a> {
    bytes: &'a mut [u8],
    end: usize,
}

impl Output<'_> {
    #[inline]
    pub(crate) fn put_fixed<E: Value>(&mut self, elements: &[E], at: usize) {
        assert!(!E::VARIES);
        let place = &mut self.bytes[at..][..elements.len() * E::SIZE];
        // SAFETY: they do not vary, and the place has their size.
        unsafe { encode_elements(elements, place.as_mut_ptr()) }
    }

    #[inline]
    pub(crate) fn put_elements<E: Value>(&mut self, elements: &[E], at: usize) {
        if !E::VARIES {
            return self.put_fixed(elements, at);
        }
        for (index, element) in elements.iter().enumerate() {
            element.write_part(self, at + index * E::PART_SIZE);
        }
    }

    #[inline]
    pub(crate) fn put_span<E: Value>(&mut self, elements: &[E], at: usize) {
        if elements.is_empty() {
            return;
        }
        let start = self.end.next_multiple_of(E::PART_ALIGN);
        self.end = end_of::<E>(elements.len(), self.end);
        self.put_fixed(&[start as u32, elements.len() as u32], at);
        self.put_elements(elements, start);
    }

    #[inline]
    pub(crate) fn put_text(&mut self, text: &str, at: usize) {
        self.put_span(text.as_bytes(), at);
        self.end += usize::from(!text.is_empty());
    }
}

/// # Safety
/// `to` has room for `value.size()` bytes.
#[inline]
pub unsafe fn encode<T: Value>(value: &T, to: *mut u8) {
    let size = value.size();
    to.write_bytes(0, size);
    let mut output = Output {
        bytes: slice::from_raw_parts_mut(to, size),
        end: T::PART_SIZE,
    };
    value.write_part(&mut output, 0);
}

pub fn decode<T: Value>(bytes: &[u8], old: Option<T>) -> Option<T> {
    let Some(mut value) = old else {
        return T::read_part(bytes, 0);
    };
    value.refill_part(bytes, 0)?;
    Some(value)
}

/// The bytes of the elements of the span at `at`, if they are within the value.
#[inline]
pub(crate) fn elements<E: Value>(whole: &[u8], at: usize) -> Option<Range<usize>> {
    let [start, count] = <[u32; 2]>::read_part(whole, at)?.map(|number| number as usize);
    let end = start.checked_add(count.checked_mul(E::PART_SIZE)?)?;
    (end <= whole.len()).then_some(start..end)
}

pub(crate) fn refill_elements<E: Value>(elements: &mut [E], whole: &[u8], at: usize) -> Option<()> {
    for (index, element) in elements.iter_mut().enumerate() {
        element.refill_part(whole, at + index * E::PART_SIZE)?;
    }
    Some(())
}

/// Gives the place of the next field of a record, and moves `at` behind it.
#[inline]
pub fn next_place<F: Value>(at: &mut usize) -> usize {
    let place = at.next_multiple_of(F::PART_ALIGN);
    *at = place + F::PART_SIZE;
    place
}
