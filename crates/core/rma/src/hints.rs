//! The hints of a window.

use tutti_error::Result;
use tutti_objects::Info;

use crate::Window;

pub const NO_LOCKS: &str = "no_locks";
pub const NONCONTIGUOUS: &str = "alloc_shared_noncontig";
pub const ALIGNMENT: &str = "mpi_minimum_memory_alignment";
/// Has an allocated window reach its targets by messages, though they could share memory.
pub const MESSAGES: &str = "tutti_messages";
/// Open MPI's promise that accumulates are of single elements. They then go by the fabric's atomics, if it has any.
pub const FABRIC_ATOMICS: &str = "acc_single_intrinsic";

/// A key, its default, and which values it accepts.
struct Hint(&'static str, Option<&'static str>, fn(&str) -> bool);

const fn boolean(key: &'static str) -> Hint {
    Hint(key, Some("false"), |value| value.parse::<bool>().is_ok())
}

fn is_ordering(value: &str) -> bool {
    value == "none" || value.split(',').all(|word| ["rar", "raw", "war", "waw"].contains(&word.trim()))
}

/// Accumulates are always ordered and atomic, so most of these are remembered but change nothing.
const CHANGEABLE: [Hint; 7] = [
    boolean(NO_LOCKS),
    boolean(NONCONTIGUOUS),
    boolean("same_size"),
    boolean("same_disp_unit"),
    Hint("accumulate_ordering", Some("rar,raw,war,waw"), is_ordering),
    Hint("accumulate_ops", Some("same_op_no_op"), |value| matches!(value, "same_op" | "same_op_no_op")),
    Hint("mpi_accumulate_granularity", Some("0"), |value| value.parse::<u64>().is_ok()),
];

const AT_CREATION: [Hint; 3] = [
    boolean(MESSAGES),
    Hint(FABRIC_ATOMICS, None, |value| value.parse::<bool>().is_ok()),
    Hint(ALIGNMENT, None, |value| value.parse().is_ok_and(u32::is_power_of_two)),
];

/// Copies a hint from `info`, if its value there is acceptable.
fn adopt(hints: &mut Info, &Hint(key, _, accepts): &Hint, info: &Info) {
    info.hint::<String>(key).filter(|value| accepts(value)).inspect(|value| hints.set(key, value));
}

/// The hints of a new window, defaults included.
pub fn initial(info: &Info) -> Info {
    let all = CHANGEABLE.iter().chain(&AT_CREATION);
    let mut hints = all.clone().filter_map(|&Hint(key, default, _)| Some((key, default?))).collect();
    all.for_each(|hint| adopt(&mut hints, hint, info));
    hints
}

impl Window {
    /// Takes the hints that it understands and that can still change, and ignores the rest.
    pub fn set_hints(&self, info: &Info) -> Result {
        CHANGEABLE.iter().for_each(|hint| adopt(&mut self.hints.borrow_mut(), hint, info));
        self.comm.set_hints(info);
        self.update_progress_thread()
    }

    /// The hints that are in force.
    pub fn hints(&self) -> Info {
        self.comm.with_memory_kinds(self.hints.borrow().clone())
    }
}
