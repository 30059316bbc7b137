//! Changing the environment while other threads may read it. `setenv` and `unsetenv` would free or move entries under them.

use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

unsafe extern "C" {
    /// Null, or C strings up to a null.
    safe static environ: AtomicPtr<AtomicPtr<c_char>>;
}

/// The places of the entries. As for `getenv`, nobody may call `setenv` meanwhile.
fn slots() -> impl Iterator<Item = &'static AtomicPtr<c_char>> {
    let list = environ.load(Acquire);
    // SAFETY: nothing beyond the list's null is reached.
    let slots = (0..).map_while(move |index| unsafe { list.add(index).as_ref() });
    slots.take_while(|slot| !slot.load(Acquire).is_null())
}

/// Replaces each `NAME=value` for which `replacement` gives another. A reader sees the old string or the new, and both stay valid.
pub fn replace_variables(replacement: impl Fn(&str) -> Option<String>) {
    for slot in slots() {
        // SAFETY: an entry is a C string.
        let entry = unsafe { CStr::from_ptr(slot.load(Acquire)) }.to_string_lossy();
        if let Some(Ok(entry)) = replacement(&entry).map(CString::new) {
            slot.store(entry.into_raw(), Release);
        }
    }
}

/// Gives a variable a value, unless it has one. A reader sees the old list or the new, and both stay valid.
pub fn add_variable(name: &str, value: &str) {
    if let (None, Ok(entry)) = (std::env::var_os(name), CString::new(format!("{name}={value}"))) {
        let entries = slots().map(|slot| slot.load(Acquire)).chain([entry.into_raw(), ptr::null_mut()]);
        environ.store(Vec::from_iter(entries.map(AtomicPtr::new)).leak().as_mut_ptr(), Release);
    }
}

#[cfg(test)]
mod tests {
    use std::env;

    use super::*;

    #[test]
    fn adding_variables_keeps_values_and_the_list_that_a_reader_has() {
        add_variable("TUTTI_SYS_TEST", "first");
        let entries = |slots: &[&AtomicPtr<c_char>]| Vec::from_iter(slots.iter().map(|it| it.load(Acquire)));
        let held = Vec::from_iter(slots());
        let before = entries(&held);
        (0..100).for_each(|index| add_variable(&format!("TUTTI_SYS_TEST_{index}"), "more"));
        add_variable("TUTTI_SYS_TEST", "second");
        assert_eq!(entries(&held), before);
        assert_eq!(slots().count(), before.len() + 100);
        assert_eq!(env::var("TUTTI_SYS_TEST").unwrap(), "first");
        assert_eq!(env::var("TUTTI_SYS_TEST_99").unwrap(), "more");
    }
}
