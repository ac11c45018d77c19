"""Builds programs in C++ and Rust against this build of the library."""

from harness import BUILD, ROOT

HERE = ROOT / "tests/bindings"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror", f"-I{ROOT}/include"]
LINK = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lsnapbus"]
CARGO = {"CARGO_TARGET_DIR": str(BUILD / "cargo")}


def cpp(bus, source, output, *flags, compiler="g++"):
    bus.execute(compiler, "-std=c++17", *STRICT, *flags, source, *LINK, "-o", output)
    return output


def rust(bus, folder, name, source):
    """Builds a program in a crate of its own, which finds the library by pkg-config."""
    (folder / "main.rs").write_text(source)
    (folder / "Cargo.toml").write_text(
        f'[package]\nname = "{name}"\nedition = "2021"\n'
        f'[[bin]]\nname = "{name}"\npath = "main.rs"\n'
        f'[dependencies]\nsnapbus = {{ path = "{ROOT}/lib/rust" }}\n'
    )
    found = {"PKG_CONFIG_PATH": str(BUILD / "meson-uninstalled")}
    bus.execute("cargo", "build", cwd=folder, env=CARGO | found)
    bus.env["LD_LIBRARY_PATH"] = str(BUILD / "lib")
    return BUILD / "cargo/debug" / name
