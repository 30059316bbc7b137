//! Generates the exports from the API table.

use std::path::Path;
use std::{env, fs, io};

use tutti_api::ShortCut;

const SHORT_CUTS: &str = concat!(
    include_str!("src/short_cuts/p2p.rs"),
    include_str!("src/short_cuts/pack.rs"),
    include_str!("src/short_cuts/reduce.rs"),
    include_str!("src/short_cuts/signal_safe.rs"),
    include_str!("src/short_cuts/window.rs"),
);

/// Tells a short cut's kind by what it returns.
fn short_cut(name: &str) -> Option<ShortCut> {
    let is_named = |it: &&str| it.strip_prefix(name).is_some_and(|rest| rest.starts_with(['(', '<']));
    let (signature, _) = SHORT_CUTS.split("\npub fn ").find(is_named)?.split_once(" {\n")?;
    Some(match signature.rsplit_once("-> ")?.1 {
        "bool" => ShortCut::SignalSafe,
        "Option<Result>" => ShortCut::Waiting,
        _ => ShortCut::Prompt,
    })
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../capi/build.rs");
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&folder).join("exports.rs"), tutti_api::exports(short_cut))
}
