//! The types that a key can have.

use std::mem::{size_of, size_of_val};
use std::ptr;

/// A type with a description on the bus. Derive it.
///
/// Numbers, `bool`, arrays and `Vec`s of values have it. `String` is `text`. A `Vec<u8>` is `bytes`,
/// or `u8[]` as a record's last field. In a record, `[c_char; N]` is `char[N]`.
///
/// These do not compile, since the bus could not lay them out so:
/// ```compile_fail
/// #[derive(snapbus::Value)]
/// struct Unordered { a: u8, b: u32 }
/// ```
/// ```compile_fail
/// #[derive(snapbus::Value)]
/// #[repr(C)]
/// struct VariesEarly { a: Vec<u8>, b: u32 }
/// ```
/// ```compile_fail
/// #[derive(snapbus::Value)]
/// #[repr(C)]
/// struct Empty { a: [u8; 0] }
/// ```
/// This does:
/// ```
/// #[derive(snapbus::Value)]
/// #[repr(C)]
/// struct VariesLast { b: u32, a: Vec<u8> }
/// ```
///
/// # Safety
/// Unless `VARIES`, the type owns nothing, its alignment is at most 8, `SIZE` is its size, and any
/// bytes that `is_valid` accepts are a value of it. Unless `HAS_PADDING`, all of its bytes are
/// initialised. `encode` writes exactly `size()` bytes, with zeros for padding.
pub unsafe trait Value: Sized + Send + 'static {
    /// On the bus, without the elements of an array that varies.
    #[doc(hidden)]
    const SIZE: usize = size_of::<Self>();
    #[doc(hidden)]
    const ALIGN: usize;
    #[doc(hidden)]
    const VARIES: bool = false;
    #[doc(hidden)]
    const CAN_BE_FIELD: bool = true;
    /// At any depth.
    #[doc(hidden)]
    const HAS_PADDING: bool = false;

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
        let is_value = !Self::VARIES && bytes.len() == Self::SIZE && Self::is_valid(bytes);
        // SAFETY: by the trait's contract.
        is_value.then(|| unsafe { bytes.as_ptr().cast::<Self>().read_unaligned() })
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
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        // SAFETY: any bytes are a number.
        unsafe impl Value for $number {
            const ALIGN: usize = size_of::<Self>();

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

const fn element_size<E: Value>() -> usize {
    assert!(!E::VARIES, "the elements of an array have one size");
    E::SIZE
}

/// # Safety
/// `to` has room for the elements.
#[inline]
unsafe fn encode_elements<E: Value>(elements: &[E], to: *mut u8) {
    let step = const { element_size::<E>() };
    if !E::HAS_PADDING {
        return ptr::copy_nonoverlapping(elements.as_ptr().cast(), to, size_of_val(elements));
    }
    for (index, element) in elements.iter().enumerate() {
        element.encode(to.add(index * step));
    }
}

// SAFETY: each element is checked.
unsafe impl<E: Value, const N: usize> Value for [E; N] {
    const SIZE: usize = {
        assert!(N > 0, "an array has elements");
        N * element_size::<E>()
    };
    const ALIGN: usize = E::ALIGN;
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

    #[inline]
    unsafe fn encode(&self, to: *mut u8) {
        encode_elements(self, to);
    }
}

// SAFETY: it varies.
unsafe impl<E: Value> Value for Vec<E> {
    const SIZE: usize = 0;
    const ALIGN: usize = E::ALIGN;
    const HAS_PADDING: bool = E::HAS_PADDING;
    const VARIES: bool = {
        element_size::<E>();
        true
    };

    fn element() -> String {
        E::element()
    }

    fn lengths() -> String {
        format!("[]{}", E::lengths())
    }

    fn decode(bytes: &[u8], old: Option<Self>) -> Option<Self> {
        let mut elements = bytes.chunks_exact(const { element_size::<E>() });
        let count = elements.len();
        if !elements.remainder().is_empty() || !elements.all(E::is_valid) {
            return None;
        }
        let mut list = old.unwrap_or_default();
        list.clear();
        list.reserve(count);
        // SAFETY: the bytes are `count` valid elements, and there is room for them.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), list.as_mut_ptr().cast(), bytes.len());
            list.set_len(count);
        }
        Some(list)
    }

    fn size(&self) -> usize {
        size_of_val(self.as_slice())
    }

    unsafe fn encode(&self, to: *mut u8) {
        encode_elements(self, to);
    }
}

// SAFETY: it varies.
unsafe impl Value for String {
    const SIZE: usize = 0;
    const ALIGN: usize = 1;
    const VARIES: bool = true;
    const CAN_BE_FIELD: bool = false;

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
}
