//! Finds libsnapbus by pkg-config, or else builds it from the sources around this crate.

use std::path::{Path, PathBuf};
use std::{fs, io};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LIST: &str = "../meson.build";

/// The C files that Meson's list names, so that both builds have the same sources.
fn sources() -> io::Result<Vec<PathBuf>> {
    let list = fs::read_to_string(LIST)?;
    let names = list.split('\'').filter(|part| part.ends_with(".c"));
    Ok(names.map(|name| Path::new("..").join(name)).collect())
}

fn main() -> io::Result<()> {
    let installed = pkg_config::Config::new()
        .atleast_version(VERSION)
        .probe("snapbus");
    if installed.is_ok() {
        return Ok(());
    }
    let sources = sources()?;
    for folder in sources.iter().filter_map(|source| source.parent()) {
        println!("cargo:rerun-if-changed={}", folder.display());
    }
    println!("cargo:rerun-if-changed={LIST}");
    println!("cargo:rerun-if-changed=../../include/snapbus.h");
    // lib/base/platform.h checks the definitions.
    cc::Build::new()
        .files(sources)
        .includes(["..", "../../include"])
        .std("c11")
        .define("_GNU_SOURCE", None)
        .define("_FILE_OFFSET_BITS", "64")
        .define("SNAPBUS_VERSION", format!("\"{VERSION}\"").as_str())
        .flag("-fvisibility=hidden")
        .flag_if_supported("-mprfchw")
        .opt_level(2)
        .warnings(false)
        .compile("snapbus");
    Ok(())
}
