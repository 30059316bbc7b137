//! The words of a line after its action: SimGrid's arguments, and then Tutti's attributes, which SimGrid ignores.

use std::ops::RangeInclusive;

use smallvec::SmallVec;
use tutti_error::{Error, Result, bail, ensure, error};

use super::{MAX_RANKS, excerpt};

/// No count or length may exceed this, so that sums and products of them fit.
pub const MAX_LEN: usize = 1 << 48;

/// Nor may flops or seconds.
const MAX_AMOUNT: f64 = 1e30;

/// How a reduction may group its operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Exact,
    Rounding,
    User,
}

impl Operation {
    pub fn name(self) -> &'static str {
        ["exact", "rounding", "user"][self as usize]
    }
}

#[derive(Default)]
pub struct Words<'a> {
    pub arguments: SmallVec<[&'a str; 8]>,
    pub comm: Option<u32>,
    pub id: u32,
    pub is_synchronous: bool,
    pub is_for_simgrid: bool,
    pub in_place: bool,
    pub is_blocking: bool,
    pub element: Option<usize>,
    pub operation: Option<Operation>,
}

pub fn wrong(word: &str, expected: &str) -> Error {
    error!(Arg, "\"{}\" is not {expected}", excerpt(word))
}

pub fn rank(word: &str) -> Result<u32> {
    let rank = word.parse().ok().filter(|&rank| rank < MAX_RANKS);
    rank.ok_or_else(|| wrong(word, &format!("a rank from 0 to {}", MAX_RANKS - 1)))
}

/// It may be written as 1e6.
pub fn count(word: &str) -> Result<usize> {
    let rounded = || word.parse::<f64>().ok().filter(|&count| count >= 0.0).map(|count| count as usize);
    word.parse().ok().or_else(rounded).filter(|&count| count <= MAX_LEN).ok_or_else(|| wrong(word, "a count"))
}

/// Flops or seconds.
pub fn amount(word: &str) -> Result<f64> {
    let amount = word.parse().ok().filter(|amount| (0.0..MAX_AMOUNT).contains(amount));
    amount.ok_or_else(|| wrong(word, "a number from 0 to 1e30"))
}

pub fn integer<T: std::str::FromStr>(word: &str, expected: &str) -> Result<T> {
    word.parse().map_err(|_| wrong(word, expected))
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let mut words = Self::default();
        for word in text.split_ascii_whitespace().take_while(|word| !word.starts_with('#')) {
            match word.starts_with(char::is_alphabetic).then(|| word.split_once('=')).flatten() {
                Some((name, value)) => words.set(&name.to_ascii_lowercase(), &value.to_ascii_lowercase())?,
                None => words.arguments.push(word),
            }
        }
        Ok(words)
    }

    fn set(&mut self, name: &str, value: &str) -> Result {
        let operations = [Operation::Exact, Operation::Rounding, Operation::User];
        match (name, value) {
            ("comm", _) => self.comm = Some(integer(value, "the number of a communicator")?),
            ("id", _) => self.id = integer(value, "the number of a request")?,
            ("mode", "synchronous") => self.is_synchronous = true,
            ("only", "simgrid") => self.is_for_simgrid = true,
            ("in-place", "yes") => self.in_place = true,
            ("blocking", "yes") => self.is_blocking = true,
            ("element", _) => self.element = Some(count(value)?.max(1)),
            ("op", _) if let Some(known) = operations.into_iter().find(|it| it.name() == value) => {
                self.operation = Some(known)
            }
            _ => bail!(Arg, "the attribute {}={} is unknown", excerpt(name), excerpt(value)),
        }
        Ok(())
    }

    /// Fails unless there are so many arguments, which `usage` lists.
    pub fn expect(&self, counts: RangeInclusive<usize>, usage: &str) -> Result {
        let count = self.arguments.len();
        ensure!(counts.contains(&count), Arg, "this action takes {usage}, but has {count} arguments");
        Ok(())
    }

    pub fn get(&self, place: usize) -> Option<&'a str> {
        self.arguments.get(place).copied()
    }
}
