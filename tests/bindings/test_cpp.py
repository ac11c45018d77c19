"""snapbus.hpp by itself: what it does, and what it refuses to compile."""

import re

import pytest
from building import HERE, cpp

from harness import ROOT


@pytest.mark.parametrize(
    "compiler, flag", [("g++", "-fsanitize=address,undefined"), ("clang++", "-fno-exceptions")]
)
@pytest.mark.parametrize("program", ["checks", "values", "lifetimes", "feeds", "spans", "in_place"])
def test_the_cpp_header(idle, tmp_path, program, compiler, flag):
    idle.execute(cpp(idle, HERE / f"{program}.cpp", tmp_path / program, flag, compiler=compiler))


@pytest.mark.parametrize(
    "definition, cause",
    [
        ("struct S { int a, b; }; SNAPBUS_RECORD(S, b, a);", "layout of S"),
        ("struct S { int a; char b[1], c[1]; }; SNAPBUS_RECORD(S, a, b);", "decompos"),
        ("struct [[gnu::packed]] S { bool a; int b; }; SNAPBUS_RECORD(S, a, b);", "layout of S"),
        ("struct alignas(16) S { int a; }; SNAPBUS_RECORD(S, a);", "layout of S"),
        ("struct S { int *a; }; SNAPBUS_RECORD(S, a);", "does not know this type"),
        (
            "struct S { int a; }; SNAPBUS_RECORD(S, a); struct D : S { int b; };"
            "auto text = snapbus::type_text<std::vector<D>>();",
            "adds to the record",
        ),
    ],
)
def test_a_layout_that_does_not_match_fails_to_compile(idle, definition, cause):
    source = f"#include <snapbus/type.hpp>\n{definition}".encode()
    command = ["g++", "-std=c++17", f"-I{ROOT}/include", "-fsyntax-only", "-xc++", "-"]
    assert cause in idle.execute(*command, stdin=source, status=1).stderr.decode()


HANDLES = """#include <snapbus.hpp>
using namespace snapbus;
extern Key<int> key; extern Key<bool> flag; extern Slot<int> slot; extern Watch watch;
extern Snapshot<int> snapshot; extern Group<int> group; extern Writer writer;
extern snapbus_cursor cursor; extern Info info; extern int value; extern Feed feed;
template <class T> T make();
"""
TRAPS = [
    "while (key.read_next(cursor, value)) {}",
    "while (!key.read_newer(value, info)) {}",
    "if (flag.read()) {}",
    "if (slot.is_watched()) {}",
    "if (watch.wait()) {}",
    "if (snapshot.refresh() && value) {}",
    "if (!group.refresh()) {}",
    "auto &frame = writer.frame().put(slot, 1);",
    'Frame &frame = writer.frame().remove("k");',
    "const int &kept = *make<Group<int>>().get<0>();",
    "int fd = make<Watch>().fd();",
    "int fd = make<Feed>().fd();",
    "while (feed.next()) {}",
    "auto kept = make<Feed>().next();",
    "for (auto copy : feed) {}",
    'auto undecided = make<Reader>().feed({"k"});',
    "auto *kept = make<Reader>().native();",
    "auto *kept = make<Writer>().native();",
    "auto *kept = make<Key<int>>().native();",
    "auto *kept = make<Slot<int>>().native();",
    "auto *kept = make<Snapshot<int>>().native();",
]
SOUND = [
    "while (const Event *event = feed.next().value()) {}",
    "for (const auto &event : make<Feed>()) {}",
    "while (key.read_next(cursor, value).value()) {}",
    "if (!snapshot.refresh().ok()) {}",
    "if (auto r = watch.wait(); !r) std::puts(r.error().message);",
    "if (const auto r = group.refresh()) value = r.value();",
    "if (key.read(value)) {}",
    "if (Reader::open()) {}",
    "auto frame = writer.frame(); Frame &same = frame.put(slot, 1);",
    "const int *kept = group.get<0>();",
    "snapbus_key_prefault(key.native());",
    'std::printf("%s", slot.publish(1).error().message);',
]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_each_trap_fails_to_compile_and_its_sound_forms_do_not(idle, compiler):
    cases = TRAPS + SOUND
    functions = [f"void case_{number}() {{ {case} }}" for number, case in enumerate(cases)]
    source = HANDLES + '#line 1 "cases"\n' + "\n".join(functions)
    limit = {"g++": "-fmax-errors=0", "clang++": "-ferror-limit=0"}[compiler]
    command = [compiler, "-std=c++17", f"-I{ROOT}/include", limit, "-fsyntax-only", "-xc++", "-"]
    errors = idle.execute(*command, stdin=source.encode(), status=1).stderr.decode()
    lines = {int(line) for line in re.findall(r"^cases:(\d+):\d+: error", errors, re.M)}
    assert [cases[line - 1] for line in sorted(lines)] == TRAPS


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_record_may_have_500_fields(idle, compiler):
    fields = "".join(f"bool a{i}; int b{i};" for i in range(250))
    names = ",".join(f"a{i},b{i}" for i in range(250))
    source = f"""#include <snapbus.hpp>
struct S {{ {fields} }};
SNAPBUS_RECORD(S, {names});
bool echo(snapbus::Key<S> &key, snapbus::Slot<S> &slot, S &s)
{{
    return key.read(s) && slot.publish(s);
}}"""
    command = [compiler, "-std=c++17", f"-I{ROOT}/include", "-fsyntax-only", "-xc++", "-"]
    idle.execute(*command, stdin=source.encode())
