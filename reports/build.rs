//! Lists `findings/*/*.slt` for `include_str!`, so that publishing a repro needs no other change.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=findings");
    let mut paths = Vec::new();
    for folder in fs::read_dir("findings")? {
        let folder = folder?.path();
        if folder.is_dir() {
            for file in fs::read_dir(folder)? {
                paths.push(std::path::absolute(file?.path())?);
            }
        }
    }
    paths.retain(|path| path.extension().is_some_and(|it| it == "slt"));
    paths.sort();

    let repros: String = paths.iter().map(|path| format!("include_str!({path:?}),\n")).collect();
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join("published.rs"), format!("&[\n{repros}]"))
}
