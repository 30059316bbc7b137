//! `--report`: one file, to which each tool adds a section.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Map, Value};
use tutti_error::{Result, ensure, error};
use tutti_profile::{Drawings, Page};

/// A file that an option names. It is opened before the run, which may be long, but emptied only to be written.
pub struct Destination {
    pub path: PathBuf,
    file: File,
}

impl Destination {
    pub fn create(option: &str, path: &Path) -> Result<Self> {
        // If the file's name is forgotten, the program's takes its place.
        ensure!(!is_program(path), Arg, "{option} needs a file to write, but {path:?} is a program");
        let file = File::options().write(true).create(true).truncate(false).open(path);
        let file = file.map_err(|cause| error!(Arg, "{option}: cannot create {path:?}: {cause}"))?;
        Ok(Self { path: path.to_owned(), file })
    }

    pub fn emptied(self) -> File {
        // A pipe or a device has no length, and any other fault shows again when it is written.
        let _ = self.file.set_len(0);
        self.file
    }

    pub fn is_page(&self) -> bool {
        self.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("html"))
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        let identity =
            |it: &Self| it.file.metadata().ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
        identity(self).is_some_and(|own| Some(own) == identity(other))
    }
}

fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && matches!(&start, b"\x7fELF" | [b'#', b'!', ..])
}

/// What the tools have found, by their names.
pub struct Report {
    /// What the job is called.
    pub command: String,
    sections: Map<String, Value>,
    texts: BTreeMap<String, String>,
    pub drawings: Option<Drawings>,
}

impl Report {
    pub fn new(command: String) -> Self {
        Self { command, sections: Map::new(), texts: BTreeMap::new(), drawings: None }
    }

    /// JSON gets the section's fields, and a page also what it displays as.
    pub fn add(&mut self, name: &str, section: &(impl Serialize + Display)) {
        self.sections.insert(name.to_owned(), serde_json::to_value(section).expect("its keys are text"));
        self.texts.insert(name.to_owned(), section.to_string());
    }

    /// Takes over the sections of another.
    pub fn merge(&mut self, other: Self) {
        self.sections.extend(other.sections);
        self.texts.extend(other.texts);
    }

    pub fn into_sections(self) -> Map<String, Value> {
        self.sections
    }

    /// Writes it, if it has a destination. Gives the job's exit status, or 1 if only this has failed.
    pub fn finish(&self, destination: Option<Destination>, status: u8) -> u8 {
        let saved = destination.map_or(Ok(()), |destination| self.save(destination, status));
        status.max(saved.inspect_err(|cause| crate::print_message(cause)).is_err().into())
    }

    fn save(&self, destination: Destination, status: u8) -> Result {
        let (path, is_page) = (destination.path.clone(), destination.is_page());
        let write = || -> io::Result<()> {
            let (Self { command, sections, texts, drawings }, mut file) =
                (self, BufWriter::new(destination.emptied()));
            if is_page {
                Page { command, status, sections, texts, drawings: drawings.as_ref() }.write(&mut file)?;
            } else {
                serde_json::to_writer_pretty(&mut file, sections)?;
                writeln!(file)?;
            }
            file.flush()
        };
        write().map_err(|cause| error!(Io, "cannot write {path:?}: {cause}"))
    }
}
