//! The variables that the job's ranks get.

use std::collections::HashSet;
use std::env;
use std::ffi::{OsStr, OsString};

use tutti_error::{Result, error};

use super::flag;

pub type Variable = (OsString, OsString);

/// What the options say of the whole job's variables.
#[derive(Clone, Default)]
pub struct Choices {
    pub set: Vec<Variable>,
    /// The names that the options of earlier programs have set, and how many entries of `set` those are.
    earlier: (HashSet<OsString>, usize),
    pub inherits_nothing: bool,
    /// The names that are not inherited.
    pub excluded: Vec<String>,
    /// Open MPI's `mca_base_env_list`, and what separates its entries if not a semicolon.
    pub list: String,
    pub delimiter: Option<char>,
}

/// A name that ends in `*` stands for all that begin so.
fn matches(pattern: &OsStr, name: &OsStr) -> bool {
    let (pattern, name) = (pattern.as_encoded_bytes(), name.as_encoded_bytes());
    pattern.strip_suffix(b"*").map_or(pattern == name, |start| name.starts_with(start))
}

/// Our own variables with these names, which commas separate.
pub fn listed(names: &str) -> Vec<Variable> {
    env::vars_os().filter(|(name, _)| names.split(',').any(|listed| matches(listed.as_ref(), name))).collect()
}

/// `NAME=VALUE`, or `NAME` for our own value.
pub fn exported(word: &OsStr) -> Result<Vec<Variable>> {
    Ok(match flag::variable(word)? {
        (name, Some(value)) => vec![(name, value)],
        (pattern, None) => env::vars_os().filter(|(name, _)| matches(&pattern, name)).collect(),
    })
}

impl Choices {
    /// The options that follow belong to another program.
    pub fn end_program(&mut self) {
        let (names, count) = &mut self.earlier;
        names.extend(self.set[*count..].iter().map(|(name, _)| name.clone()));
        *count = self.set.len();
    }

    pub fn was_set_earlier(&self, name: &OsStr) -> bool {
        self.earlier.0.contains(name)
    }

    /// Takes `NAME[:]`, with a separator in the brackets, and adds to that variable's value at one end.
    pub fn extended(&self, word: &str, value: OsString, is_first: bool) -> Result<Variable> {
        let parts = word.strip_suffix(']').and_then(|word| word.split_once('['));
        let (name, separator) =
            parts.ok_or_else(|| error!(Arg, "{word:?} lacks a separator, as in PATH[:]"))?;
        let old = self.set.iter().rfind(|(other, _)| other == name).map(|(_, value)| value.clone());
        let mut values = Vec::from_iter(old.or_else(|| env::var_os(name)).filter(|old| !old.is_empty()));
        values.insert(if is_first { 0 } else { values.len() }, value);
        Ok((name.into(), values.join(separator.as_ref() as &OsStr)))
    }

    /// Takes in the list, whose entries give way to the options.
    pub fn settle(&mut self) -> Result {
        let entries = self.list.split(self.delimiter.unwrap_or(';')).filter(|entry| !entry.is_empty());
        let listed = entries.map(|entry| exported(entry.as_ref())).collect::<Result<Vec<_>>>();
        self.set.splice(..0, listed.map_err(|cause| error!(Arg, "mca_base_env_list: {cause}"))?.concat());
        Ok(())
    }

    /// Those of our own variables that are not excluded.
    pub fn inheritable(&self) -> impl Iterator<Item = Variable> {
        env::vars_os().filter(|(name, _)| !self.is_excluded(name))
    }

    /// The names that the options set or exclude.
    pub fn names(&self) -> Vec<OsString> {
        let excluded = env::vars_os().map(|(name, _)| name).filter(|name| self.is_excluded(name));
        let named = self.excluded.iter().map(OsString::from);
        self.set.iter().map(|(name, _)| name.clone()).chain(excluded).chain(named).collect()
    }

    fn is_excluded(&self, name: &OsStr) -> bool {
        self.excluded.iter().any(|pattern| matches(pattern.as_ref(), name))
    }

    pub fn of_job(&self) -> Vec<Variable> {
        self.inheritable().filter(|_| !self.inherits_nothing).chain(self.set.iter().cloned()).collect()
    }
}
