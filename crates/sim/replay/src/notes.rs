//! Where a replay may differ from a run of the program.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

pub const ONE_SIDED: &str = "one-sided communication takes no time, and only a fence waits for other ranks";
pub const FILES: &str = "reading and writing files takes no time";

/// Each caveat, with the first place in the trace that it applies to.
#[derive(Clone, Default, Serialize)]
pub struct Notes {
    notes: BTreeMap<String, String>,
}

impl Notes {
    pub(crate) fn add(&mut self, text: &str, place: impl FnOnce() -> String) {
        if !self.notes.contains_key(text) {
            self.notes.insert(text.to_owned(), place());
        }
    }

    /// A line for each.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.notes.iter().map(|(text, place)| format!("note: {text} (first at {place})"))
    }
}

impl fmt::Display for Notes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines().try_for_each(|line| writeln!(f, "{line}"))
    }
}
