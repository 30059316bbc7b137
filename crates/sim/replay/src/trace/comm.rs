//! Communicators, which a trace declares by the ranks that their members have in the world.

use std::fmt::Write;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tutti_coll::{Domains, Party, Shape};
use tutti_error::{Result, ensure, error};

use super::{MAX_RANKS, words};

/// It comes between an intercommunicator's own group and the other.
const BETWEEN_GROUPS: char = '/';

pub struct Comm {
    /// The world's is 0.
    pub number: u32,
    pub local: Vec<u32>,
    pub remote: Option<Vec<u32>>,
    /// The inverse of `local`.
    ranks: FxHashMap<u32, u32>,
}

impl Comm {
    pub fn new(number: u32, local: Vec<u32>, remote: Option<Vec<u32>>) -> Self {
        Self { number, ranks: local.iter().copied().zip(0..).collect(), local, remote }
    }

    /// Reads what [`Self::members`] writes.
    pub fn parse(number: u32, text: &str) -> Result<Self> {
        let (local, remote) = text.split_once(BETWEEN_GROUPS).map_or((text, None), |(a, b)| (a, Some(b)));
        let comm = Self::new(number, parse_group(local)?, remote.map(parse_group).transpose()?);
        let is_disjoint = comm.remote.iter().flatten().all(|member| !comm.ranks.contains_key(member));
        ensure!(is_disjoint && comm.ranks.len() == comm.local.len(), Arg, "a rank is listed twice");
        Ok(comm)
    }

    /// Its groups, as ranks and as `first:last:stride`.
    pub fn members(&self) -> String {
        let remote = self.remote.iter().map(|group| format!("{BETWEEN_GROUPS} {}", write_group(group)));
        (write_group(&self.local) + &String::from_iter(remote)).trim_end().to_owned()
    }

    /// The rank in it of a rank of the world.
    pub fn rank_of(&self, member: u32) -> Result<u32> {
        let missing = || error!(Arg, "rank {member} is not in the communicator {}", self.number);
        self.ranks.get(&member).copied().ok_or_else(missing)
    }

    /// The group that roots and blocks refer to.
    pub fn peers(&self) -> &[u32] {
        self.remote.as_ref().unwrap_or(&self.local)
    }

    pub fn shape(&self, rank: u32, hosts: Option<Rc<Domains>>) -> Shape {
        let (size, remote_size) = (self.local.len() as u32, self.remote.as_ref().map(|it| it.len() as u32));
        Shape { rank, size, remote_size, oversubscribed: false, hosts, slots: None }
    }

    /// The rank in the world.
    pub fn locate(&self, party: Party) -> u32 {
        match party {
            Party::Local(rank) => self.local[rank as usize],
            Party::Remote(rank) => self.peers()[rank as usize],
        }
    }
}

fn parse_group(text: &str) -> Result<Vec<u32>> {
    let mut group = Vec::new();
    for word in text.split_ascii_whitespace().take_while(|word| !word.starts_with('#')) {
        let (first, last, stride) = match Vec::from_iter(word.split(':'))[..] {
            [rank] => (rank, rank, "1"),
            [first, last, stride] => (first, last, stride),
            _ => return Err(words::wrong(word, "a rank or first:last:stride")),
        };
        let (first, last, stride) = (words::rank(first)?, words::rank(last)?, words::rank(stride)?);
        ensure!(first <= last && stride > 0, Arg, "the range {word} is empty");
        group.extend((first..=last).step_by(stride as usize));
        ensure!(group.len() <= MAX_RANKS as usize, Arg, "a rank is listed twice");
    }
    ensure!(!group.is_empty(), Arg, "a group needs members");
    Ok(group)
}

fn write_group(mut group: &[u32]) -> String {
    let mut text = String::new();
    while let [first, rest @ ..] = group {
        let stride = rest.first().and_then(|second| second.checked_sub(*first));
        let more = group
            .windows(2)
            .take_while(|pair| stride.is_some() && pair[1].checked_sub(pair[0]) == stride)
            .count();
        _ = match stride {
            Some(stride) => write!(text, "{first}:{}:{stride} ", group[more]),
            None => write!(text, "{first} "),
        };
        group = &rest[more..];
    }
    text
}
