"""snapbus.hpp by itself: what it does, and what it refuses to compile."""

import pytest
from building import HERE, cpp

from harness import ROOT


@pytest.mark.parametrize(
    "compiler, flag", [("g++", "-fsanitize=address,undefined"), ("clang++", "-fno-exceptions")]
)
@pytest.mark.parametrize("program", ["checks", "values", "lifetimes"])
def test_the_cpp_header(idle, tmp_path, program, compiler, flag):
    idle.execute(cpp(idle, HERE / f"{program}.cpp", tmp_path / program, flag, compiler=compiler))


@pytest.mark.parametrize(
    "definition, cause",
    [
        ("struct S { int a, b; }; SNAPBUS_RECORD(S, b, a);", "layout of S"),
        ("struct S { int a; char b[1], c[1]; }; SNAPBUS_RECORD(S, a, b);", "decompos"),
        ("struct [[gnu::packed]] S { bool a; int b; }; SNAPBUS_RECORD(S, a, b);", "layout of S"),
        ("struct alignas(16) S { int a; }; SNAPBUS_RECORD(S, a);", "layout of S"),
        ("struct S { std::vector<int> a; int b; }; SNAPBUS_RECORD(S, a, b);", "layout of S"),
        ("struct S { std::string a; }; SNAPBUS_RECORD(S, a);", "use char[N]"),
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
