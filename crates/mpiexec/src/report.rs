//! `--report`: one file, to which each tool adds a section.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Map, Value};
use tutti_error::{Result, error};

/// A file that an option names. It is created before the run, which may be long.
pub struct Destination {
    pub path: PathBuf,
    pub file: File,
}

impl Destination {
    pub fn create(option: &str, path: &Path) -> Result<Self> {
        let file =
            File::create(path).map_err(|cause| error!(Arg, "{option}: cannot create {path:?}: {cause}"))?;
        Ok(Self { path: path.to_owned(), file })
    }
}

/// What the tools have found, by their names.
#[derive(Default)]
pub struct Report {
    sections: Map<String, Value>,
}

impl Report {
    pub fn add(&mut self, name: &str, section: &impl Serialize) {
        self.sections.insert(name.to_owned(), serde_json::to_value(section).expect("its keys are text"));
    }

    pub fn save(&self, Destination { path, file }: Destination) -> Result {
        let is_page = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("html"));
        let write = if is_page { Self::write_page } else { Self::write_json };
        write(self, BufWriter::new(file)).map_err(|cause| error!(Io, "cannot write {path:?}: {cause}"))
    }

    fn write_page(&self, mut file: BufWriter<File>) -> io::Result<()> {
        let text = serde_json::to_string_pretty(&self.sections)?.replace('&', "&amp;").replace('<', "&lt;");
        writeln!(file, "<!DOCTYPE html>\n<meta charset=utf-8>\n<title>mpiexec</title>\n<pre>{text}</pre>")?;
        file.flush()
    }

    fn write_json(&self, mut file: BufWriter<File>) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut file, &self.sections)?;
        writeln!(file)?;
        file.flush()
    }
}
