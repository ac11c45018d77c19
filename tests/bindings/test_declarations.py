"""The crate declares the structs of snapbus.h by hand, so they must be compared."""

import re

from harness import ROOT

NUMBERS = {"uint32_t": "u32", "uint64_t": "u64", "int64_t": "i64", "size_t": "usize"}


def c_fields(name):
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "include/snapbus.h").read_text(), flags=re.S)
    (body,) = re.findall(rf"^struct {name} {{(.*?)^}};", header, re.M | re.S)
    # The members of a union are names for one field, and the crate has the first.
    body = re.sub(r"__extension__ union {(.*?;).*?};", r"\1", body, flags=re.S)
    for field in body.split(";")[:-1]:
        if pointer := re.search(r"\*(\w+)", field):
            yield pointer[1].replace("type", "type_text"), "usize"
        elif "[SNAPBUS_WRITER_NAME_MAX + 1]" in field:
            most = re.search(r"#define SNAPBUS_WRITER_NAME_MAX (\d+)", header)[1]
            yield "name", f"[u8; {int(most) + 1}]"
        else:
            *_, kind, field_name = field.split()
            yield field_name, {**NUMBERS, "snapbus_info": "Info"}[kind]


def rust_structs():
    for path in (ROOT / "lib/rust/src").glob("*.rs"):
        pattern = r"^#\[repr\(C\)\]\n(?:#.*\n)*pub struct (\w+) {\n((?: .*\n)*)}"
        for name, body in re.findall(pattern, path.read_text(), re.M):
            fields = re.findall(r"^ +(?:pub\S* )?(\w+): (.*),$", body, re.M)
            pointer = r".*(\*|Text|NonNull).*"
            yield name, [(field, re.sub(pointer, "usize", kind)) for field, kind in fields]


def test_each_struct_of_the_crate_has_the_fields_of_the_headers():
    structs = dict(rust_structs())
    assert {"Event", "Info", "Status", "WriterOptions"} <= structs.keys()
    for name, fields in structs.items():
        assert fields == list(c_fields("snapbus" + re.sub("([A-Z])", r"_\1", name).lower())), name
