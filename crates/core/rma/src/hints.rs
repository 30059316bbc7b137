//! The hints of a window.

use tutti_error::Result;
use tutti_objects::Info;

use crate::Window;

pub const NO_LOCKS: &str = "no_locks";
pub const NONCONTIGUOUS: &str = "alloc_shared_noncontig";
pub const ALIGNMENT: &str = "mpi_minimum_memory_alignment";
/// Has an allocated window reach its targets by messages, though they could share memory.
pub const MESSAGES: &str = "tutti_messages";

struct Hint {
    key: &'static str,
    default: Option<&'static str>,
    accepts: fn(&str) -> bool,
}

const fn boolean(key: &'static str) -> Hint {
    Hint { key, default: Some("false"), accepts: |value| value.parse::<bool>().is_ok() }
}

fn is_list_of(words: &[&str], value: &str) -> bool {
    value.split(',').all(|word| words.contains(&word.trim()))
}

/// Accumulates are always ordered and atomic, so most of these are remembered but change nothing.
const CHANGEABLE: [Hint; 7] = [
    boolean(NO_LOCKS),
    boolean(NONCONTIGUOUS),
    boolean("same_size"),
    boolean("same_disp_unit"),
    Hint {
        key: "accumulate_ordering",
        default: Some("rar,raw,war,waw"),
        accepts: |value| value == "none" || is_list_of(&["rar", "raw", "war", "waw"], value),
    },
    Hint {
        key: "accumulate_ops",
        default: Some("same_op_no_op"),
        accepts: |value| matches!(value, "same_op" | "same_op_no_op"),
    },
    Hint { key: "mpi_accumulate_granularity", default: Some("0"), accepts: |it| it.parse::<u64>().is_ok() },
];

const AT_CREATION: [Hint; 2] = [
    boolean(MESSAGES),
    Hint { key: ALIGNMENT, default: None, accepts: |value| value.parse().is_ok_and(u32::is_power_of_two) },
];

fn accepted(hint: &Hint, info: &Info) -> Option<String> {
    info.hint::<String>(hint.key).filter(|value| (hint.accepts)(value))
}

/// The hints of a new window, defaults included.
pub fn initial(info: &Info) -> Info {
    let value = |hint: &Hint| accepted(hint, info).or(hint.default.map(String::from));
    CHANGEABLE.iter().chain(&AT_CREATION).filter_map(|hint| Some((hint.key, value(hint)?))).collect()
}

impl Window {
    /// Takes the hints that it understands and that can still change, and ignores the rest.
    pub fn set_hints(&self, info: &Info) -> Result {
        for (key, value) in CHANGEABLE.iter().filter_map(|hint| Some((hint.key, accepted(hint, info)?))) {
            self.hints.borrow_mut().set(key, value);
        }
        self.comm.set_hints(info);
        self.update_progress_thread()
    }

    /// The hints that are in force.
    pub fn hints(&self) -> Info {
        self.comm.with_memory_kinds(self.hints.borrow().clone())
    }
}
