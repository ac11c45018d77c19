//! The types that a key can have.

use std::mem::{size_of, size_of_val};
use std::ptr;

use crate::spans;

/// A type with a description on the bus. Derive it.
///
/// Numbers, `bool`, arrays and `Vec`s of values have it. `String` is `text`. A `Vec<u8>` is `bytes`,
/// but as a field it is `u8[]` unless it has `#[snapbus(bytes)]`. In a record, `[c_char; N]` is
/// `char[N]`.
///
/// These do not compile, since the bus could not lay them out so:
/// ```compile_fail
/// #[derive(snapbus::Value)]
/// struct Unordered { a: u8, b: u32 }
/// ```
/// ```compile_fail
/// #[derive(snapbus::Value)]
/// #[repr(C)]
/// struct Empty { a: [u8; 0] }
/// ```
/// ```compile_fail
/// #[derive(snapbus::Value)]
/// #[repr(C)]
/// struct NoBytes { #[snapbus(bytes)] a: Vec<f32> }
/// ```
/// This does:
/// ```
/// #[derive(snapbus::Value)]
/// #[repr(C)]
/// struct Varies { name: String, ranges: Vec<f32>, id: u32 }
/// ```
///
/// # Safety
/// Unless `VARIES`, the type owns nothing, its alignment is at most 8, `SIZE` is its size, and any
/// bytes that `is_valid` accepts are a value of it. Unless `HAS_PADDING`, all of its bytes are
/// initialised. With `IS_PLAIN`, any bytes are a value. `encode` writes exactly `size()` bytes, with zeros for padding.
pub unsafe trait Value: Sized + Send + 'static {
    /// On the bus, without the elements of an array that varies.
    #[doc(hidden)]
    const SIZE: usize = size_of::<Self>();
    #[doc(hidden)]
    const ALIGN: usize;
    #[doc(hidden)]
    const VARIES: bool = false;
    #[doc(hidden)]
    const CAN_BE_TAIL: bool = false;
    #[doc(hidden)]
    const IS_U8: bool = false;
    /// Whether it is a `Vec<u8>`, or arrays of that.
    #[doc(hidden)]
    const CAN_BE_BYTES: bool = false;
    /// Whether it has a record with a name, at any depth.
    #[doc(hidden)]
    const IS_NAMED: bool = false;
    /// As a whole type.
    #[doc(hidden)]
    const HAS_SPANS: bool = false;
    /// In a record or an array of a value that has spans.
    #[doc(hidden)]
    const PART_SIZE: usize = Self::SIZE;
    #[doc(hidden)]
    const PART_ALIGN: usize = Self::ALIGN;
    /// At any depth.
    #[doc(hidden)]
    const HAS_PADDING: bool = false;
    /// Whether it has one size, and only numbers without padding.
    #[doc(hidden)]
    const IS_PLAIN: bool = false;

    /// Its description, such as `{x:f64,y:f64}`.
    fn type_text() -> String {
        let text = Self::element() + &Self::lengths();
        if text == "u8[]" {
            return "bytes".into();
        }
        text
    }

    /// These are the two halves of the text: "f32" and "[2][3]".
    #[doc(hidden)]
    fn element() -> String;
    #[doc(hidden)]
    fn lengths() -> String {
        String::new()
    }

    #[doc(hidden)]
    #[inline]
    fn is_valid(_bytes: &[u8]) -> bool {
        true
    }

    /// None if the bytes are not valid. It may use the memory of the old value.
    #[doc(hidden)]
    fn decode(bytes: &[u8], _old: Option<Self>) -> Option<Self> {
        decode_fixed(bytes)
    }

    #[doc(hidden)]
    #[inline]
    fn size(&self) -> usize {
        Self::SIZE
    }

    /// # Safety
    /// `to` has room for `size()` bytes.
    #[doc(hidden)]
    #[inline]
    unsafe fn encode(&self, to: *mut u8) {
        ptr::copy_nonoverlapping(ptr::from_ref(self).cast(), to, Self::SIZE);
    }

    /// The rest is for a part of a value that has spans. This gives where the value ends, once the
    /// part's elements have been added at `end`.
    #[doc(hidden)]
    #[inline]
    fn part_end(&self, end: usize) -> usize {
        end
    }

    #[doc(hidden)]
    #[inline]
    fn write_part(&self, output: &mut spans::Output, at: usize) {
        output.put_fixed(std::slice::from_ref(self), at);
    }

    #[doc(hidden)]
    #[inline]
    fn read_part(whole: &[u8], at: usize) -> Option<Self> {
        Self::decode(whole.get(at..)?.get(..Self::SIZE)?, None)
    }

    /// The same, in the memory that this value has.
    #[doc(hidden)]
    #[inline]
    fn refill_part(&mut self, whole: &[u8], at: usize) -> Option<()> {
        *self = Self::read_part(whole, at)?;
        Some(())
    }
}

fn decode_fixed<T: Value>(bytes: &[u8]) -> Option<T> {
    let is_value = !T::VARIES && bytes.len() == T::SIZE && T::is_valid(bytes);
    // SAFETY: by the trait's contract.
    is_value.then(|| unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
}

/// Replaces the elements of a list, if they do not vary and the bytes are such elements.
fn fill<E: Value>(list: &mut Vec<E>, bytes: &[u8]) -> Option<()> {
    if E::VARIES {
        return None;
    }
    let mut elements = bytes.chunks_exact(E::SIZE);
    let count = elements.len();
    if !elements.remainder().is_empty() || !elements.all(E::is_valid) {
        return None;
    }
    list.clear();
    list.reserve(count);
    // SAFETY: the bytes are `count` valid elements, and there is room for them.
    unsafe {
        ptr::copy_nonoverlapping(bytes.as_ptr(), list.as_mut_ptr().cast(), bytes.len());
        list.set_len(count);
    }
    Some(())
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        // SAFETY: any bytes are a number.
        unsafe impl Value for $number {
            const ALIGN: usize = size_of::<Self>();
            const IS_PLAIN: bool = true;
            const IS_U8: bool = matches!(stringify!($number).as_bytes(), b"u8");

            fn element() -> String {
                stringify!($number).into()
            }
        }
    )*};
}
numbers!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);

// SAFETY: only 0 and 1 pass.
unsafe impl Value for bool {
    const ALIGN: usize = 1;

    fn element() -> String {
        "bool".into()
    }

    #[inline]
    fn is_valid(bytes: &[u8]) -> bool {
        matches!(bytes, [0 | 1])
    }
}

/// # Safety
/// The elements do not vary, and `to` has room for them.
#[inline]
pub(crate) unsafe fn encode_elements<E: Value>(elements: &[E], to: *mut u8) {
    if !E::HAS_PADDING {
        return ptr::copy_nonoverlapping(elements.as_ptr().cast(), to, size_of_val(elements));
    }
    for (index, element) in elements.iter().enumerate() {
        element.encode(to.add(index * E::SIZE));
    }
}

// SAFETY: each element is checked.
unsafe impl<E: Value, const N: usize> Value for [E; N] {
    const SIZE: usize = {
        assert!(N > 0, "an array has elements");
        N * E::PART_SIZE
    };
    const ALIGN: usize = E::PART_ALIGN;
    const VARIES: bool = E::VARIES;
    const CAN_BE_BYTES: bool = E::CAN_BE_BYTES;
    const IS_NAMED: bool = E::IS_NAMED;
    const HAS_SPANS: bool = E::VARIES;
    const IS_PLAIN: bool = E::IS_PLAIN;
    const HAS_PADDING: bool = E::HAS_PADDING;

    fn element() -> String {
        E::element()
    }

    fn lengths() -> String {
        format!("[{N}]{}", E::lengths())
    }

    #[inline]
    fn is_valid(bytes: &[u8]) -> bool {
        bytes.chunks_exact(E::SIZE).all(E::is_valid)
    }

    fn decode(bytes: &[u8], old: Option<Self>) -> Option<Self> {
        if Self::HAS_SPANS {
            return spans::decode(bytes, old);
        }
        decode_fixed(bytes)
    }

    #[inline]
    fn size(&self) -> usize {
        self.part_end(Self::SIZE)
    }

    #[inline]
    unsafe fn encode(&self, to: *mut u8) {
        if Self::HAS_SPANS {
            return spans::encode(self, to);
        }
        encode_elements(self, to);
    }

    #[inline]
    fn part_end(&self, end: usize) -> usize {
        self.iter().fold(end, |end, element| element.part_end(end))
    }

    fn write_part(&self, output: &mut spans::Output, at: usize) {
        output.put_elements(self, at);
    }

    fn read_part(whole: &[u8], at: usize) -> Option<Self> {
        if !E::VARIES {
            return decode_fixed(whole.get(at..)?.get(..Self::SIZE)?);
        }
        let elements = (0..N).map(|index| E::read_part(whole, at + index * E::PART_SIZE));
        elements.collect::<Option<Vec<E>>>()?.try_into().ok()
    }

    fn refill_part(&mut self, whole: &[u8], at: usize) -> Option<()> {
        spans::refill_elements(self, whole, at)
    }
}

// SAFETY: it varies.
unsafe impl<E: Value> Value for Vec<E> {
    const SIZE: usize = 0;
    const ALIGN: usize = E::ALIGN;
    const HAS_PADDING: bool = E::HAS_PADDING;
    const VARIES: bool = true;
    const CAN_BE_TAIL: bool = !E::VARIES;
    const CAN_BE_BYTES: bool = E::IS_U8 || E::CAN_BE_BYTES;
    const IS_NAMED: bool = E::IS_NAMED;
    const HAS_SPANS: bool = E::VARIES || E::IS_NAMED;
    const PART_SIZE: usize = spans::SIZE;
    const PART_ALIGN: usize = spans::ALIGN;

    fn element() -> String {
        E::element()
    }

    fn lengths() -> String {
        format!("[]{}", E::lengths())
    }

    fn decode(bytes: &[u8], old: Option<Self>) -> Option<Self> {
        if Self::HAS_SPANS {
            return spans::decode(bytes, old);
        }
        let mut list = old.unwrap_or_default();
        fill(&mut list, bytes)?;
        Some(list)
    }

    fn size(&self) -> usize {
        if Self::HAS_SPANS {
            return self.part_end(Self::PART_SIZE);
        }
        size_of_val(self.as_slice())
    }

    unsafe fn encode(&self, to: *mut u8) {
        if Self::HAS_SPANS {
            return spans::encode(self, to);
        }
        encode_elements(self, to);
    }

    #[inline]
    fn part_end(&self, end: usize) -> usize {
        let end = spans::end_of::<E>(self.len(), end);
        self.iter().fold(end, |end, element| element.part_end(end))
    }

    fn write_part(&self, output: &mut spans::Output, at: usize) {
        output.put_span(self, at);
    }

    fn read_part(whole: &[u8], at: usize) -> Option<Self> {
        let mut list = Self::new();
        list.refill_part(whole, at)?;
        Some(list)
    }

    fn refill_part(&mut self, whole: &[u8], at: usize) -> Option<()> {
        let elements = spans::elements::<E>(whole, at)?;
        if !E::VARIES {
            return fill(self, &whole[elements]);
        }
        self.truncate(elements.len() / E::PART_SIZE);
        spans::refill_elements(self, whole, elements.start)?;
        for place in elements.step_by(E::PART_SIZE).skip(self.len()) {
            self.push(E::read_part(whole, place)?);
        }
        Some(())
    }
}

// SAFETY: it varies.
unsafe impl Value for String {
    const SIZE: usize = 0;
    const ALIGN: usize = 1;
    const VARIES: bool = true;
    const PART_SIZE: usize = spans::SIZE;
    const PART_ALIGN: usize = spans::ALIGN;

    fn element() -> String {
        "text".into()
    }

    fn decode(bytes: &[u8], old: Option<Self>) -> Option<Self> {
        let mut text = old.unwrap_or_default();
        text.clear();
        text.push_str(std::str::from_utf8(bytes).ok()?);
        Some(text)
    }

    fn size(&self) -> usize {
        self.len()
    }

    unsafe fn encode(&self, to: *mut u8) {
        ptr::copy_nonoverlapping(self.as_ptr(), to, self.len());
    }

    #[inline]
    fn part_end(&self, end: usize) -> usize {
        end + self.len() + usize::from(!self.is_empty())
    }

    fn write_part(&self, output: &mut spans::Output, at: usize) {
        output.put_text(self, at);
    }

    fn read_part(whole: &[u8], at: usize) -> Option<Self> {
        Self::decode(&whole[spans::elements::<u8>(whole, at)?], None)
    }

    fn refill_part(&mut self, whole: &[u8], at: usize) -> Option<()> {
        let bytes = &whole[spans::elements::<u8>(whole, at)?];
        *self = Self::decode(bytes, Some(std::mem::take(self)))?;
        Some(())
    }
}
