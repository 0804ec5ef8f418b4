//! Lists `suites/*.slt` for `include_str!`, so that a new file needs no other change.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=suites");
    let mut names = Vec::new();
    for entry in fs::read_dir("suites")? {
        names.extend(entry?.file_name().to_string_lossy().strip_suffix(".slt").map(String::from));
    }
    names.sort();

    let suites: String = names.iter().map(|name| format!("suite!({name:?}),\n")).collect();
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join("suites.rs"), format!("&[\n{suites}]"))
}
