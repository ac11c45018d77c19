//! A derive means the same whatever names the items around it have.
#![forbid(unsafe_code)]

mod support;

use snapbus::Value;
use support::{put, Bus};

#[allow(dead_code, non_camel_case_types, non_upper_case_globals, unused_macros)]
mod crowded {
    use std::primitive as real;

    mod core {}
    mod snapbus {}
    struct Option;
    struct String;
    struct Value;
    struct Some;
    struct None;
    struct usize;
    struct bool;
    type u8 = real::u64;
    type c_char = real::u32;
    const bytes: u8 = 0;
    const old: u8 = 0;
    const to: u8 = 0;
    const SNAPBUS_RECORD: real::usize = 2;

    macro_rules! offset_of {
        () => {};
    }

    trait Join: Sized {
        fn join(self, _: &str) -> &'static str {
            "wrong"
        }
    }
    impl<T> Join for T {}

    #[derive(::snapbus::Value, Debug, PartialEq)]
    #[repr(u8)]
    pub enum Kind {
        On = 3,
    }

    #[derive(::snapbus::Value, Debug, PartialEq)]
    #[repr(C)]
    pub struct Field {
        pub kind: Kind,
        pub wide: [c_char; SNAPBUS_RECORD],
    }

    #[derive(::snapbus::Value, Debug, PartialEq)]
    #[repr(C)]
    pub struct Record {
        pub field: Field,
        pub rest: Vec<u16>,
    }
}

#[test]
fn items_with_the_derives_names_change_nothing() {
    use crowded::{Field, Kind, Record};
    let text = "{field:{kind:u8(On=3),wide:u32[2]},rest:u16[]}";
    assert_eq!(Record::type_text(), text);
    let record = || Record {
        field: Field {
            kind: Kind::On,
            wide: [1, 2],
        },
        rest: vec![4, 5],
    };
    let bus = Bus::new("crowded");
    let (writer, reader) = bus.open();
    put(&writer, "k", record());
    assert_eq!(reader.key("k").unwrap().read().unwrap(), Some(&record()));
}

#[derive(Value)]
#[repr(C)]
struct Map {
    tiles: [u8; 1024],
    path: Vec<u8>,
}

#[allow(dead_code)]
impl Map {
    const SIZE: usize = 32;
    const VARIES: bool = false;
}

#[test]
fn a_structs_own_constants_do_not_change_its_size() {
    let bus = Bus::new("constants");
    let (writer, reader) = bus.open();
    put(
        &writer,
        "k",
        Map {
            tiles: [1; 1024],
            path: vec![2; 3],
        },
    );
    let expected = [vec![1; 1024], vec![2; 3]].concat();
    assert_eq!(
        reader.raw_key("k").unwrap().read().unwrap(),
        Some(&expected)
    );
}
