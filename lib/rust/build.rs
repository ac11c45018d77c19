//! Finds libsnapbus by pkg-config, or else builds it from the sources around this crate.

use std::{fs, io};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const FOLDERS: &str = "base region codec control wake reader owner producer writer";

fn main() -> io::Result<()> {
    let installed = pkg_config::Config::new()
        .atleast_version(VERSION)
        .probe("snapbus");
    if installed.is_ok() {
        return Ok(());
    }
    let mut build = cc::Build::new();
    for folder in FOLDERS.split(' ') {
        println!("cargo:rerun-if-changed=../{folder}");
        for entry in fs::read_dir(format!("../{folder}"))? {
            let path = entry?.path();
            if path.extension().is_some_and(|ending| ending == "c") {
                build.file(path);
            }
        }
    }
    println!("cargo:rerun-if-changed=../../include/snapbus.h");
    build
        .includes(["..", "../../include"])
        .std("c11")
        .define("_GNU_SOURCE", None)
        .define("SNAPBUS_VERSION", format!("\"{VERSION}\"").as_str())
        .flag_if_supported("-mprfchw")
        .opt_level(2)
        .warnings(false)
        .compile("snapbus");
    Ok(())
}
