//! For derived code: where the bus has a record's fields. A struct that differs does not compile.

use std::fmt::Display;
use std::mem::{align_of, size_of};

pub use std::mem::{offset_of, transmute};
pub use std::option::Option;
pub use std::primitive::{bool, i16, i32, i64, i8, str, u16, u32, u64, u8, usize};
pub use std::string::String;

use crate::Value;

/// How a field's type is spelt, where Rust's type does not tell.
#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Plain,
    Chars,
    Bytes,
}

pub struct Field {
    offset: usize,
    size: usize,
    align: usize,
    varies: bool,
    can_be_tail: bool,
    is_named: bool,
}

impl Field {
    pub const fn of<T: Value>(offset: usize, spelling: Spelling) -> Self {
        let is_bytes = matches!(spelling, Spelling::Bytes);
        assert!(!is_bytes || T::CAN_BE_BYTES, "only a Vec<u8> can be bytes");
        Self {
            offset,
            size: T::PART_SIZE,
            align: T::PART_ALIGN,
            varies: T::VARIES,
            can_be_tail: T::CAN_BE_TAIL && !is_bytes,
            is_named: T::IS_NAMED,
        }
    }
}

/// What the trait's constants of the same names say.
pub struct Record {
    pub size: usize,
    pub varies: bool,
    pub is_named: bool,
    pub has_spans: bool,
    pub part_size: usize,
    pub part_align: usize,
}

/// For the struct `T`. `last_align` is that of its last field, if that is a tail.
pub const fn record<T>(has_name: bool, fields: &[Field], last_align: usize) -> Record {
    let mut made = Record {
        size: 0,
        varies: false,
        is_named: has_name,
        has_spans: false,
        part_size: 0,
        part_align: 1,
    };
    let mut is_in_place = true;
    let mut i = 0;
    while i < fields.len() {
        let field = &fields[i];
        let offset = made.part_size.next_multiple_of(field.align);
        is_in_place &= field.varies || field.offset == offset;
        made.size = made.part_size.next_multiple_of(last_align);
        made.varies |= field.varies;
        made.is_named |= field.is_named;
        made.has_spans |= field.varies && !(field.can_be_tail && i == fields.len() - 1);
        made.part_size = offset + field.size;
        made.part_align = greatest(&[made.part_align, field.align]);
        i += 1;
    }
    made.part_size = made.part_size.next_multiple_of(made.part_align);
    made.has_spans |= made.varies && made.is_named;
    assert!(
        made.has_spans || is_in_place,
        "the bus has a field at another offset"
    );
    if made.has_spans || !made.varies {
        made.size = made.part_size;
    }
    if !made.varies {
        assert!(
            made.size == size_of::<T>(),
            "the bus has another size for it"
        );
        assert!(align_of::<T>() <= made.part_align, "the bus aligns it less");
    }
    made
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
pub fn field_text<F: Value>(name: &str, spelling: Spelling) -> String {
    let (element, lengths) = (F::element(), F::lengths());
    if spelling == Spelling::Chars && element == <std::ffi::c_char>::element() {
        return format!("{name}:char{lengths}");
    }
    match lengths.strip_suffix("[]") {
        Some(outer) if spelling == Spelling::Bytes => format!("{name}:bytes{outer}"),
        _ => format!("{name}:{element}{lengths}"),
    }
}

pub fn record_text(name: &str, fields: &[String]) -> String {
    format!("{name}{{{}}}", fields.join(","))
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
