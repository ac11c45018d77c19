//! Finds libsnapbus by pkg-config, or else builds it from the folder `libsnapbus`. In a checkout
//! that holds links, which cargo follows when it packs or vendors the crate.

use std::path::PathBuf;
use std::{fs, io};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn sources() -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for layer in fs::read_dir("libsnapbus")? {
        for file in fs::read_dir(layer?.path())? {
            files.push(file?.path());
        }
    }
    files.retain(|file| file.extension().is_some_and(|ending| ending == "c"));
    files.sort();
    Ok(files)
}

fn main() -> io::Result<()> {
    let installed = pkg_config::Config::new()
        .atleast_version(VERSION)
        .probe("snapbus");
    if installed.is_ok() {
        return Ok(());
    }
    println!("cargo:rerun-if-changed=libsnapbus");
    // lib/base/platform.h checks the definitions.
    cc::Build::new()
        .files(sources()?)
        .includes(["libsnapbus", "libsnapbus/include"])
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
