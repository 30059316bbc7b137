//! Sorts a command line into the wrapper's own options and the compiler's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use tutti_error::{Result, ensure};

/// What a build system asks for in place of a compilation.
#[derive(Clone, Copy)]
pub enum Query {
    Command,
    CompileCommand,
    LinkCommand,
    Compiler,
    CompileFlags,
    LinkFlags,
    IncludeFolders,
    LibraryFolders,
    Libraries,
    Version,
}

/// MPICH's spellings and Open MPI's. Each takes one dash or two, and `_` for `-`.
const QUERIES: [(&str, Query); 11] = [
    ("show", Query::Command),
    ("compile-info", Query::CompileCommand),
    ("link-info", Query::LinkCommand),
    ("showme", Query::Command),
    ("showme:command", Query::Compiler),
    ("showme:compile", Query::CompileFlags),
    ("showme:link", Query::LinkFlags),
    ("showme:incdirs", Query::IncludeFolders),
    ("showme:libdirs", Query::LibraryFolders),
    ("showme:libs", Query::Libraries),
    ("showme:version", Query::Version),
];

const COMPILE_ONLY: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

/// The word after one of these is neither an input nor an option, whatever it looks like: `-Xlinker -E`.
const TAKE_A_VALUE: [&str; 11] =
    ["-o", "-x", "-I", "-J", "-L", "-D", "-MF", "-Xassembler", "-Xclang", "-Xlinker", "-Xpreprocessor"];

#[derive(Default)]
pub struct Arguments {
    pub query: Option<Query>,
    pub compiler: Option<OsString>,
    /// The compiler's arguments, unchanged and in order.
    pub passed: Vec<OsString>,
    pub compiles_only: bool,
    pub has_input: bool,
    /// Whether the program was written for SimGrid's `smpicc`.
    pub is_smpi: bool,
}

impl Arguments {
    pub fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Self> {
        let mut arguments = Self::default();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            if let Some(query) = query(&text)? {
                arguments.query = Some(query);
            } else if let Some(compiler) = compiler(&word) {
                arguments.compiler = Some(compiler.to_owned());
            } else if text == "--smpi" {
                arguments.is_smpi = true;
            } else {
                arguments.compiles_only |= COMPILE_ONLY.contains(&&*text);
                arguments.has_input |= is_input(&text);
                arguments.passed.push(word);
                if TAKE_A_VALUE.contains(&&*text) {
                    arguments.passed.extend(words.next());
                }
            }
        }
        Ok(arguments)
    }
}

fn query(word: &str) -> Result<Option<Query>> {
    let Some(name) = word.strip_prefix("--").or(word.strip_prefix('-')) else { return Ok(None) };
    let name = name.replace('_', "-");
    let query = QUERIES.iter().find(|(known, _)| *known == name).map(|&(_, query)| query);
    ensure!(
        query.is_some() || !name.starts_with("showme:"),
        Arg,
        "{word:?} is not one of -{}",
        QUERIES.map(|(known, _)| known).join(", -")
    );
    Ok(query)
}

fn compiler(word: &OsStr) -> Option<&OsStr> {
    ["-cc=", "-cxx=", "-fc="]
        .iter()
        .find_map(|option| word.as_bytes().strip_prefix(option.as_bytes()))
        .map(OsStr::from_bytes)
}

fn is_input(word: &str) -> bool {
    word == "-"
        || !word.starts_with('-')
        || ["-l", "-Wl,", "-Xlinker"].iter().any(|start| word.starts_with(start))
}
