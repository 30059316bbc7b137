//! A thread's whole stack, as a report on a crash, an error or a running rank shows it.

use serde::{Deserialize, Serialize};

use crate::origin::{
    is_c_library, is_interpreter, is_mpi, is_shared_library, mpi_call, users_line_in_script,
};
use crate::place::file_name;
use crate::{CallStack, Place};

/// Text from a program, made unable to act on a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|it| if it.is_control() { it.escape_debug().to_string() } else { it.into() }).collect()
}

/// A stack as its own process knows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ThreadStack {
    /// Its compiled frames.
    pub compiled: CallStack,
    /// Its lines of Python, from the innermost.
    pub script: Vec<Place>,
}

/// A stack with its source lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backtrace {
    /// The MPI call that the thread is in.
    pub call: Option<String>,
    /// The user's innermost line.
    pub place: Place,
    /// From the innermost. All frames within an MPI call are one, which has only a function.
    pub frames: Vec<Place>,
}

/// Whether it is the C library's code that starts a program or a thread.
fn is_start(place: &Place) -> bool {
    is_c_library(&place.module) || place.function.as_deref() == Some("_start")
}

impl Backtrace {
    /// Takes the places of a thread's compiled frames, and its lines of Python.
    pub fn new(mut compiled: Vec<Place>, script: Vec<Place>) -> Self {
        let is_main =
            |place: &Place| place.function.as_deref().is_some_and(|it| it == "main" || it == "main program");
        let outermost = compiled.iter().position(is_main).or(compiled.iter().rposition(|it| !is_start(it)));
        compiled.truncate(outermost.map_or(usize::MAX, |index| index + 1));
        if let Some(first) = compiled.iter().position(is_interpreter).filter(|_| !script.is_empty()) {
            compiled.truncate(first);
        }
        // A callback of the user's may be further in, but the library's own work is not the user's place.
        let called = compiled.iter().position(|place| mpi_call(place).is_some());
        let place = Place::of_user(compiled[called.unwrap_or(0)..].to_vec())
            .or_script(users_line_in_script(&script).unwrap_or_default());
        let (mut call, mut frames) = (None, Vec::new());
        for run in compiled.chunk_by(|inner, outer| is_mpi(inner) == is_mpi(outer)) {
            match run.iter().rev().find_map(mpi_call) {
                Some(name) => {
                    call.get_or_insert(name.to_owned());
                    frames.push(Place { function: Some(name.into()), ..Place::default() });
                }
                None if is_mpi(&run[0]) && called.is_some() => {}
                None => frames.extend_from_slice(run),
            }
        }
        frames.extend(script);
        Self { call, place, frames }
    }

    /// Whether it has a source line of the user's.
    pub fn has_line(&self) -> bool {
        self.place.line.is_some() && !is_interpreter(&self.place)
    }

    /// One for each frame, such as `at ring.c:12 (main)`, and for each recursion. Past a `limit`, the middle is left out.
    pub fn lines(&self, limit: usize) -> Vec<String> {
        let line = |run: &[Place]| {
            let place = &run[0];
            let text = match &place.function {
                Some(call) if place.module.is_empty() && place.file.is_none() => format!("in {call}"),
                Some(_) if is_shared_library(place) => format!("at {place} in {}", file_name(&place.module)),
                _ => format!("at {place}"),
            };
            printable(&if run.len() > 1 { format!("{text}, {} times", run.len()) } else { text })
        };
        let mut lines = Vec::from_iter(self.frames.chunk_by(|inner, outer| inner == outer).map(line));
        if lines.len() > limit {
            let left_out = limit - limit / 3 - 1..lines.len() - limit / 3;
            lines.splice(left_out.clone(), [format!("({} more frames)", left_out.len())]);
        }
        lines
    }
}
