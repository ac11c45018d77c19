//! Padding reaches the bus as zeros.

mod support;

use snapbus::Value;
use std::mem::MaybeUninit;
use std::ptr::addr_of_mut;
use support::Bus;

/// It has padding in the middle and at the end.
#[derive(Value)]
#[repr(C)]
struct Cell {
    kind: u8,
    range: u32,
    seen: u8,
}

/// Only its elements have padding.
#[derive(Value)]
#[repr(C)]
struct Row {
    cells: [Cell; 2],
}

#[derive(Value)]
#[repr(C)]
struct Grid {
    first: Row,
    id: u8,
    rows: Vec<Row>,
}

const CELL: [u8; 12] = [1, 0, 0, 0, 2, 2, 2, 2, 3, 0, 0, 0];

/// Fills in cells over memory that has other bytes than zeros.
unsafe fn fill(cells: *mut Cell, count: usize) {
    cells.write_bytes(0xee, count);
    for index in 0..count {
        let cell = cells.add(index);
        addr_of_mut!((*cell).kind).write(1);
        addr_of_mut!((*cell).range).write(0x02020202);
        addr_of_mut!((*cell).seen).write(3);
    }
}

/// `T` consists of cells.
fn dirty<T>(count: usize) -> Vec<T> {
    let mut list = Vec::<T>::with_capacity(count);
    let cells = count * std::mem::size_of::<T>() / CELL.len();
    unsafe {
        fill(list.as_mut_ptr().cast(), cells);
        list.set_len(count);
    }
    list
}

/// Each cell of the slot has held other bytes before, so padding that is skipped shows too.
fn check<T: Value>(test: &str, value: &T, expected: &[u8]) {
    let bus = Bus::new(test);
    let (writer, reader) = bus.open();
    let slot = writer.declare::<T>("k", Default::default()).unwrap();
    let raw = writer
        .declare_raw("k", &T::type_text(), Default::default())
        .unwrap();
    let soil = || (0..8).for_each(|_| raw.publish(&vec![0xdd; expected.len()]).unwrap());
    let mut key = reader.raw_key("k").unwrap();
    soil();
    slot.publish(value).unwrap();
    assert_eq!(key.read().unwrap().unwrap(), expected);
    soil();
    writer.frame().unwrap().put(&slot, value).commit().unwrap();
    assert_eq!(key.read().unwrap().unwrap(), expected);
}

#[test]
fn a_record_has_zeros_for_padding() {
    check("record", &dirty::<Cell>(1)[0], &CELL);
}

#[test]
fn a_nested_record_has_zeros_for_padding() {
    check("nested", &dirty::<Row>(1)[0], &CELL.repeat(2));
}

#[test]
fn an_array_of_records_has_zeros_for_padding() {
    check("array", &dirty::<[[Cell; 2]; 3]>(1)[0], &CELL.repeat(6));
}

#[test]
fn a_vector_of_records_has_zeros_for_padding() {
    check("vector", &dirty::<Row>(3), &CELL.repeat(6));
}

#[test]
fn a_record_that_varies_has_zeros_for_padding() {
    let mut place = MaybeUninit::<Grid>::uninit();
    let start = place.as_mut_ptr();
    let grid = unsafe {
        fill(addr_of_mut!((*start).first).cast(), 2);
        addr_of_mut!((*start).id).write(9);
        addr_of_mut!((*start).rows).write(dirty(2));
        place.assume_init_ref()
    };
    let expected = [CELL.repeat(2), vec![9, 0, 0, 0], CELL.repeat(4)].concat();
    check("varies", grid, &expected);
    unsafe { place.assume_init_drop() };
}

#[derive(Value)]
#[repr(C)]
struct Dense {
    time: u64,
    position: [f32; 2],
}

// A type without padding is published in one copy.
const _: () = assert!(!<[Dense; 2] as Value>::HAS_PADDING);
