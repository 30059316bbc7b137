//! Lists of hosts as users write them, and the order in which ranks fill them.

use std::collections::HashSet;
use std::iter;
use std::net::Ipv6Addr;
use std::path::Path;
use std::sync::Arc;

use tutti_error::{Result, bail, ensure, error};
use tutti_pmi::{Host, MAX_RANKS};

use crate::options::hints::count;
use crate::options::text_file;

pub(crate) const MAX_NAME: usize = 255;

/// No job could use more.
pub(crate) const MAX_ENTRIES: usize = MAX_RANKS as usize;

/// The lists of one job. Each is kept once, however many programs name it.
#[derive(Default)]
pub struct Lists {
    known: HashSet<Arc<[Host]>>,
    entries: usize,
}

impl Lists {
    /// The one copy of a list.
    pub fn share(&mut self, list: Vec<Host>) -> Result<Arc<[Host]>> {
        if let Some(known) = self.known.get(&list[..]) {
            return Ok(known.clone());
        }
        self.entries += list.len();
        check_count(self.entries)?;
        let list = Arc::<[Host]>::from(list);
        self.known.insert(list.clone());
        Ok(list)
    }
}

/// Refuses more entries than a job may list.
pub fn check_count(entries: usize) -> Result {
    ensure!(
        entries <= MAX_ENTRIES,
        Arg,
        "a job lists at most {MAX_ENTRIES} hosts; write a repeated one as HOST:SLOTS"
    );
    Ok(())
}

/// Reads `HOST[:SLOTS],...`. A host has one slot by default, and may come more than once.
pub fn parse_list(list: &str) -> Result<Vec<Host>> {
    let entries = list.trim_end().strip_suffix(',').unwrap_or(list).split(',');
    check_count(entries.clone().count())?;
    entries
        .map(|entry| parse_entry(entry.trim()).map(|(name, slots)| Host { name, slots: slots.unwrap_or(1) }))
        .collect()
}

/// Reads a file with one host on each line, as MPICH's `HOST[:SLOTS]` or Open MPI's `HOST [slots=N]`.
pub fn read_file(path: &Path) -> Result<Vec<Host>> {
    let bytes = text_file::read(path)?;
    let mut hosts = Vec::new();
    for (number, line) in text_file::lines(&bytes) {
        let parsed = parse_line(&String::from_utf8_lossy(line));
        let parsed = parsed.and_then(|host| check_count(hosts.len() + host.iter().len()).map(|()| host));
        hosts.extend(parsed.map_err(|cause| error!(Arg, "{}:{number}: {cause}", path.display()))?);
    }
    ensure!(!hosts.is_empty(), Arg, "{} names no host with a slot", path.display());
    Ok(hosts)
}

/// How many slots there are in all, as far as an `int` can tell.
pub fn slots(hosts: &[Host]) -> u32 {
    hosts.iter().fold(0u32, |total, host| total.saturating_add(host.slots)).min(i32::MAX as u32)
}

/// Each of the hosts once for each of its slots, round and round: one host after the other, or `by_node`
/// one slot of each in turn.
pub fn deal(hosts: &[Host], by_node: bool) -> impl Iterator<Item = &Host> {
    let turns = if by_node { hosts.iter().map(|host| host.slots).max().unwrap_or(0) } else { 1 };
    let round = (0..turns).flat_map(move |turn| {
        let share = move |slots: u32| if by_node { usize::from(turn < slots) } else { slots as usize };
        hosts.iter().flat_map(move |host| iter::repeat_n(host, share(host.slots)))
    });
    round.cycle()
}

/// Whether `name` stands for the host that calls itself `own`. Nothing is looked up.
pub(crate) fn is_same(name: &str, own: &str) -> bool {
    let is_short_for = |short: &str, long: &str| {
        long.parse::<std::net::IpAddr>().is_err()
            && long.split_once('.').is_some_and(|(first, _)| first.eq_ignore_ascii_case(short))
    };
    ["localhost", "127.0.0.1", "::1", own].iter().any(|local| local.eq_ignore_ascii_case(name))
        || is_short_for(name, own)
        || is_short_for(own, name)
}

/// A name becomes a word of a command, where it must not look like an option or mean anything to a shell.
pub(crate) fn check_name(name: &str) -> Result {
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:@%".contains(letter));
    let is_valid = is_plain && name.split('@').all(|part| !part.is_empty() && !part.starts_with('-'));
    let shown: String = name.chars().take(80).collect();
    ensure!(is_valid && name.len() <= MAX_NAME, Arg, "{shown:?} is not the name or address of a host");
    Ok(())
}

/// `[USER@]HOST[:SLOTS]`, where an IPv6 address needs brackets if slots follow.
fn parse_entry(entry: &str) -> Result<(String, Option<u32>)> {
    let (user, entry) = entry.split_at(entry.rfind('@').map_or(0, |at| at + 1));
    let (name, slots) = match entry.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, "")) => (address, None),
        Some((address, rest)) if rest.starts_with(':') => (address, Some(&rest[1..])),
        _ if entry.parse::<Ipv6Addr>().is_ok() => (entry, None),
        _ => entry.split_once(':').map_or((entry, None), |(name, slots)| (name.trim_end(), Some(slots))),
    };
    let name = format!("{user}{name}");
    check_name(&name)?;
    Ok((name, slots.map(count).transpose()?))
}

fn parse_line(line: &str) -> Result<Option<Host>> {
    let line = line.split('#').next().unwrap_or_default();
    let close_up = |line: &str, mark| {
        let parts = line.split(mark).map(str::trim).enumerate();
        String::from_iter(parts.flat_map(|(index, part)| [if index > 0 { mark } else { "" }, part]))
    };
    // Spaces may surround `=` and `:`.
    let line = close_up(&close_up(line, "="), ":");
    let mut words = line.split_whitespace();
    let Some(entry) = words.next() else { return Ok(None) };
    let ((mut name, mut slots), mut most) = (parse_entry(entry)?, None);
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or_default();
        match &*key.to_ascii_lowercase() {
            "slots" | "cpu" | "count" => slots = Some(if value == "0" { 0 } else { count(value)? }),
            "max_slots" | "max-slots" => most = Some(count(value)?),
            "user" | "username" => {
                name = format!("{value}@{name}");
                check_name(&name)?;
            }
            // MPICH's hint at an address, which ranks find by themselves.
            "ifhn" => {}
            "binding" => bail!(Arg, "a host cannot have its own binding; pin ranks with --bind-to"),
            "port" => bail!(
                Arg,
                "a host's port belongs in ~/.ssh/config, or for all hosts in --ssh \"ssh -p PORT\""
            ),
            _ => bail!(Arg, "\"{word:.80}\" is not slots=N, max_slots=N or user=NAME; a line has one host"),
        }
    }
    Ok(Some(Host { name, slots: slots.or(most).unwrap_or(1) }).filter(|host| host.slots > 0))
}
