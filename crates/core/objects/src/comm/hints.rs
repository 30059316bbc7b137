//! The hints of a communicator.

use crate::{Comm, Info, memory_kinds};

/// Matching is as fast with wildcards as without, so these are remembered but change nothing.
const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

impl Comm {
    /// Takes the hints that it understands, and ignores the rest.
    pub fn set_hints(&self, info: &Info) {
        for (key, value) in ASSERTIONS.iter().filter_map(|key| Some((key, info.hint::<bool>(key)?))) {
            self.hints.borrow_mut().set(key, value.to_string());
        }
        if let Some(kinds) = memory_kinds::asserted(info) {
            self.hints.borrow_mut().set(memory_kinds::ASSERTED, kinds);
        }
    }

    /// The hints that are in force, defaults included.
    pub fn hints(&self) -> Info {
        let given = self.hints.borrow();
        let assertions = ASSERTIONS.iter().map(|key| (key, given.get(key).unwrap_or("false".into())));
        self.with_memory_kinds(assertions.collect())
    }

    /// Adds its hints on kinds of memory to its others, or to those of the window or file that it serves.
    pub fn with_memory_kinds(&self, mut hints: Info) -> Info {
        hints.set(memory_kinds::SUPPORTED, &self.session.memory_kinds);
        self.hints
            .borrow()
            .get(memory_kinds::ASSERTED)
            .inspect(|kinds| hints.set(memory_kinds::ASSERTED, kinds));
        hints
    }
}
