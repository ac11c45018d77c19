//! For the derive: where the bus has a record's fields. A struct that differs does not compile.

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

pub struct Record<const N: usize> {
    pub offsets: [usize; N],
    pub size: usize,
    pub align: usize,
    fields: [Field; N],
}

impl<const N: usize> Record<N> {
    pub const fn of(fields: [Field; N], struct_size: usize) -> Self {
        let mut offsets = [0; N];
        let mut size: usize = 0;
        let mut align = 1;
        let mut i = 0;
        while i < N {
            let field = &fields[i];
            offsets[i] = size.next_multiple_of(field.align);
            assert!(!field.varies || i == N - 1, "only the last field may vary");
            assert!(
                field.varies || field.offset == offsets[i],
                "the bus has a field at another offset"
            );
            size = offsets[i] + field.size;
            if field.align > align {
                align = field.align;
            }
            i += 1;
        }
        if !fields[N - 1].varies {
            size = size.next_multiple_of(align);
            assert!(size == struct_size, "the bus has another size for it");
        }
        Self {
            offsets,
            size,
            align,
            fields,
        }
    }

    /// The bytes of one field, from those of the record, which are at least `size`.
    #[inline]
    pub fn field<'a>(&self, index: usize, bytes: &'a [u8]) -> &'a [u8] {
        let rest = &bytes[self.offsets[index]..];
        if self.fields[index].varies {
            return rest;
        }
        &rest[..self.fields[index].size]
    }
}
