//! The code that `#[derive(Value)]` expands to.
//!
//! It is compiled among the user's items, and must mean the same whatever their names are:
//! - Every path starts at `$crate`, even that of a primitive type.
//! - A trait's item is named with its trait, because an inherent item would come first.
//! - There are no method calls, which a user's trait could answer.
//! - A constant would turn a variable of its name into a pattern, so variables start with
//!   `__snapbus`.
//!
//! The macros trust none of their arguments: those that do not describe the type fail to compile.

#[doc(hidden)]
#[macro_export]
macro_rules! __record {
    (
        $whole:ident $whole_name:literal
        [$(($field:ident: $of:ty, $name:literal, $spelling:ident))*]
        ($last:ident: $last_of:ty, $last_name:literal, $last_spelling:ident)
    ) => { const _: () = {
        const __SNAPBUS_RECORD: $crate::layout::Record = $crate::layout::record::<$whole>(
            !$crate::layout::str::is_empty($whole_name),
            &[
                $($crate::layout::Field::of::<$of>(
                    $crate::layout::offset_of!($whole, $field),
                    $crate::layout::Spelling::$spelling,
                ),)*
                $crate::layout::Field::of::<$last_of>(
                    $crate::layout::offset_of!($whole, $last),
                    $crate::layout::Spelling::$last_spelling,
                ),
            ],
            <$last_of as $crate::Value>::ALIGN,
        );
        const _: $crate::layout::usize = __SNAPBUS_RECORD.size;

        // SAFETY: unless it has spans, the constant compiles only if each field is where the bus has
        // it. `decode` compiles only if these are all the fields, with their own types. `is_valid`
        // checks each of them.
        unsafe impl $crate::Value for $whole {
            const SIZE: $crate::layout::usize = __SNAPBUS_RECORD.size;
            const ALIGN: $crate::layout::usize = $crate::layout::greatest(&[
                $(<$of as $crate::Value>::ALIGN,)*
                <$last_of as $crate::Value>::ALIGN,
            ]);
            const VARIES: $crate::layout::bool = __SNAPBUS_RECORD.varies;
            const IS_NAMED: $crate::layout::bool = __SNAPBUS_RECORD.is_named;
            const HAS_SPANS: $crate::layout::bool = __SNAPBUS_RECORD.has_spans;
            const PART_SIZE: $crate::layout::usize = __SNAPBUS_RECORD.part_size;
            const PART_ALIGN: $crate::layout::usize = __SNAPBUS_RECORD.part_align;
            const HAS_PADDING: $crate::layout::bool = $(<$of as $crate::Value>::HAS_PADDING ||)*
                <$last_of as $crate::Value>::HAS_PADDING
                || <Self as $crate::Value>::SIZE
                    != $(<$of as $crate::Value>::SIZE +)* <$last_of as $crate::Value>::SIZE;
            const IS_PLAIN: $crate::layout::bool = $(<$of as $crate::Value>::IS_PLAIN &&)*
                <$last_of as $crate::Value>::IS_PLAIN
                && !<Self as $crate::Value>::HAS_PADDING;

            fn element() -> $crate::layout::String {
                $crate::layout::record_text($whole_name, &[
                    $($crate::layout::field_text::<$of>($name, $crate::layout::Spelling::$spelling),)*
                    $crate::layout::field_text::<$last_of>(
                        $last_name,
                        $crate::layout::Spelling::$last_spelling,
                    ),
                ])
            }

            #[inline]
            fn is_valid(__snapbus_bytes: &[$crate::layout::u8]) -> $crate::layout::bool {
                $(<$of as $crate::Value>::is_valid($crate::layout::field_bytes::<Self, $of>(
                    __snapbus_bytes,
                    $crate::layout::offset_of!(Self, $field),
                )) &&)*
                <$last_of as $crate::Value>::is_valid($crate::layout::field_bytes::<Self, $last_of>(
                    __snapbus_bytes,
                    $crate::layout::offset_of!(Self, $last),
                ))
            }

            fn decode(
                __snapbus_bytes: &[$crate::layout::u8],
                __snapbus_old: $crate::layout::Option<Self>,
            ) -> $crate::layout::Option<Self> {
                if <Self as $crate::Value>::HAS_SPANS {
                    return $crate::spans::decode(__snapbus_bytes, __snapbus_old);
                }
                $crate::layout::Option::Some(Self {
                    $($field: <$of as $crate::Value>::decode(
                        $crate::layout::field_bytes::<Self, $of>(
                            __snapbus_bytes,
                            $crate::layout::offset_of!(Self, $field),
                        ),
                        $crate::layout::Option::None,
                    )?,)*
                    $last: <$last_of as $crate::Value>::decode(
                        $crate::layout::field_bytes::<Self, $last_of>(
                            __snapbus_bytes,
                            $crate::layout::offset_of!(Self, $last),
                        ),
                        $crate::layout::Option::map(__snapbus_old, |__snapbus_old| __snapbus_old.$last),
                    )?,
                })
            }

            #[inline]
            fn size(&self) -> $crate::layout::usize {
                if <Self as $crate::Value>::HAS_SPANS {
                    return <Self as $crate::Value>::part_end(self, <Self as $crate::Value>::SIZE);
                }
                <Self as $crate::Value>::SIZE + <$last_of as $crate::Value>::size(&self.$last)
                    - <$last_of as $crate::Value>::SIZE
            }

            #[inline]
            unsafe fn encode(&self, __snapbus_to: *mut $crate::layout::u8) {
                // SAFETY: the fields come in their order, and the caller has room for them.
                unsafe {
                    if <Self as $crate::Value>::HAS_SPANS {
                        return $crate::spans::encode(self, __snapbus_to);
                    }
                    let mut __snapbus_encoder = $crate::layout::Encoder::new(__snapbus_to);
                    $($crate::layout::Encoder::put::<$of>(&mut __snapbus_encoder, &self.$field);)*
                    $crate::layout::Encoder::put::<$last_of>(&mut __snapbus_encoder, &self.$last);
                    $crate::layout::Encoder::pad_to(
                        &mut __snapbus_encoder,
                        <Self as $crate::Value>::SIZE,
                    );
                }
            }

            $crate::__parts! { $(($field: $of))* ($last: $last_of) }
        }
    }; };
}

/// The methods for a record within a value that has spans.
#[doc(hidden)]
#[macro_export]
macro_rules! __parts {
    ($(($field:ident: $of:ty))+) => {
        #[inline]
        fn part_end(&self, mut __snapbus_end: $crate::layout::usize) -> $crate::layout::usize {
            $(__snapbus_end = <$of as $crate::Value>::part_end(&self.$field, __snapbus_end);)+
            __snapbus_end
        }

        fn write_part(
            &self,
            __snapbus_output: &mut $crate::spans::Output,
            mut __snapbus_at: $crate::layout::usize,
        ) {
            $(<$of as $crate::Value>::write_part(
                &self.$field,
                __snapbus_output,
                $crate::spans::next_place::<$of>(&mut __snapbus_at),
            );)+
        }

        fn read_part(
            __snapbus_whole: &[$crate::layout::u8],
            mut __snapbus_at: $crate::layout::usize,
        ) -> $crate::layout::Option<Self> {
            $crate::layout::Option::Some(Self {
                $($field: <$of as $crate::Value>::read_part(
                    __snapbus_whole,
                    $crate::spans::next_place::<$of>(&mut __snapbus_at),
                )?,)+
            })
        }

        fn refill_part(
            &mut self,
            __snapbus_whole: &[$crate::layout::u8],
            mut __snapbus_at: $crate::layout::usize,
        ) -> $crate::layout::Option<()> {
            $(<$of as $crate::Value>::refill_part(
                &mut self.$field,
                __snapbus_whole,
                $crate::spans::next_place::<$of>(&mut __snapbus_at),
            )?;)+
            $crate::layout::Option::Some(())
        }
    };
}

/// An enum that has the integer's size only through padding does not compile:
/// ```compile_fail,E0080
/// #[repr(u8, align(2))]
/// enum Padded { On = 1 }
/// snapbus::__enumeration! { Padded u16 (On, "On") }
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __enumeration {
    ($whole:ident $integer:ident $(($variant:ident, $name:literal))+) => {
        const _: $crate::layout::usize = <$whole as $crate::Value>::ALIGN;
        $(const _: () = $crate::layout::check_variant(
            // SAFETY: the compiler evaluates this, and refuses bytes that are not initialised.
            unsafe { $crate::layout::transmute::<$whole, $crate::layout::$integer>($whole::$variant) }
                == $whole::$variant as $crate::layout::$integer,
        );)+

        // SAFETY: only an enum without fields can be cast. Each variant's bytes are those of its
        // number, and only those numbers pass.
        unsafe impl $crate::Value for $whole {
            const ALIGN: $crate::layout::usize =
                $crate::layout::enum_align::<Self, $crate::layout::$integer>(&[$(Self::$variant),+]);

            fn element() -> $crate::layout::String {
                $crate::layout::enum_text::<$crate::layout::$integer>(&[
                    $(($name, Self::$variant as $crate::layout::$integer)),+
                ])
            }

            #[inline]
            fn is_valid(__snapbus_bytes: &[$crate::layout::u8]) -> $crate::layout::bool {
                $(__snapbus_bytes == <$crate::layout::$integer>::to_ne_bytes(
                    Self::$variant as $crate::layout::$integer,
                ))||+
            }
        }
    };
}
