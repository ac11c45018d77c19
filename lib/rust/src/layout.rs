//! For derived code: where the bus has a record's fields. A struct that differs does not compile.

use std::fmt::Display;
use std::mem::{align_of, size_of};

pub use std::mem::{offset_of, transmute};
pub use std::option::Option;
pub use std::primitive::{bool, i16, i32, i64, i8, u16, u32, u64, u8, usize};
pub use std::string::String;

use crate::Value;

pub struct Field {
    offset: usize,
    size: usize,
    align: usize,
    varies: bool,
}

impl Field {
    pub const fn of<T: Value>(offset: usize) -> Self {
        assert!(
            T::CAN_BE_FIELD,
            "a String, or a record that varies, cannot be a field"
        );
        Self {
            offset,
            size: T::SIZE,
            align: T::ALIGN,
            varies: T::VARIES,
        }
    }
}

/// The size on the bus of the struct `T`, without the elements of an array that varies.
pub const fn record_size<T>(fields: &[Field]) -> usize {
    let mut size: usize = 0;
    let mut align = 1;
    let mut i = 0;
    while i < fields.len() {
        let field = &fields[i];
        let offset = size.next_multiple_of(field.align);
        if field.varies {
            assert!(i == fields.len() - 1, "only the last field may vary");
            return offset;
        }
        assert!(
            field.offset == offset,
            "the bus has a field at another offset"
        );
        size = offset + field.size;
        align = greatest(&[align, field.align]);
        i += 1;
    }
    size = size.next_multiple_of(align);
    assert!(size == size_of::<T>(), "the bus has another size for it");
    assert!(align_of::<T>() <= align, "the bus aligns it less");
    size
}

pub const fn greatest(numbers: &[usize]) -> usize {
    let mut found = 0;
    let mut i = 0;
    while i < numbers.len() {
        if numbers[i] > found {
            found = numbers[i];
        }
        i += 1;
    }
    found
}

/// It takes the variants only so that anything else fails to compile.
pub const fn enum_align<T, Integer>(_variants: &[T]) -> usize {
    assert!(
        size_of::<T>() == size_of::<Integer>(),
        "the bus has another size for it"
    );
    size_of::<Integer>()
}

pub const fn check_variant(is_its_number: bool) {
    assert!(is_its_number, "the bus has other bytes for a variant");
}

/// The bytes of a field of type `F`, from those of its record `R`.
#[inline]
pub fn field_bytes<R: Value, F: Value>(bytes: &[u8], offset_in_struct: usize) -> &[u8] {
    if F::VARIES {
        return &bytes[R::SIZE..];
    }
    &bytes[offset_in_struct..][..F::SIZE]
}

/// The derive sees only the name `c_char`, which a user's type can have too.
pub fn field_text<F: Value>(name: &str, is_named_c_char: bool) -> String {
    let mut element = F::element();
    if is_named_c_char && element == <std::ffi::c_char>::element() {
        element = "char".into();
    }
    format!("{name}:{element}{}", F::lengths())
}

pub fn record_text(fields: &[String]) -> String {
    format!("{{{}}}", fields.join(","))
}

pub fn enum_text<Integer: Value + Display>(variants: &[(&str, Integer)]) -> String {
    let describe = |(name, number): &(&str, Integer)| format!("{name}={number}");
    let texts: Vec<_> = variants.iter().map(describe).collect();
    format!("{}({})", Integer::element(), texts.join(","))
}

/// Writes a record's fields in their order, with zeros between them.
pub struct Encoder {
    start: *mut u8,
    written: usize,
}

impl Encoder {
    #[inline]
    pub fn new(start: *mut u8) -> Self {
        Self { start, written: 0 }
    }

    /// # Safety
    /// There is room for the field and for the padding before it.
    #[inline]
    pub unsafe fn put<F: Value>(&mut self, field: &F) {
        self.pad_to(self.written.next_multiple_of(F::ALIGN));
        field.encode(self.start.add(self.written));
        self.written += F::SIZE;
    }

    /// # Safety
    /// There is room up to `end`, and no more than that has been written.
    #[inline]
    pub unsafe fn pad_to(&mut self, end: usize) {
        let gap = self.start.add(self.written);
        gap.write_bytes(0, end - self.written);
        self.written = end;
    }
}
