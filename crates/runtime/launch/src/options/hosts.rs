//! Lists of hosts as users write them, and the order in which ranks fill them.

use std::collections::HashSet;
use std::iter;
use std::net::Ipv6Addr;
use std::path::Path;
use std::sync::Arc;

use tutti_error::{Result, bail, ensure, error};
use tutti_pmi::{Host, MAX_RANKS};

use crate::options::hints::count;
use crate::options::{ranges, text_file};
use crate::placement::hosts::merge_repeated;

pub(crate) const MAX_NAME: usize = 255;

/// No job could use more.
pub(crate) const MAX_ENTRIES: usize = MAX_RANKS as usize;

/// The lists of one job. Each is kept once, however many programs name it.
#[derive(Clone, Default)]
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

/// Reads `HOST[:SLOTS],...`. A host has one slot by default, may come more than once, and may be a range.
pub fn parse_list(list: &str) -> Result<Vec<Host>> {
    parse_list_among(list, &|_| false)
}

/// The same, but a name that `is_known` may have any characters, as a simulated host's may.
pub fn parse_list_among(list: &str, is_known: &dyn Fn(&str) -> bool) -> Result<Vec<Host>> {
    let mut hosts = Vec::new();
    for entry in ranges::split(list.trim_end().strip_suffix(',').unwrap_or(list)) {
        let ordinary = || parse_entry(entry.trim()).map(|(names, slots)| (names, slots.unwrap_or(1)));
        let (names, slots) = parse_known(entry.trim(), is_known).unwrap_or_else(ordinary)?;
        append(&mut hosts, names, slots)?;
    }
    ensure!(!hosts.is_empty(), Arg, "\"{list:.80}\" names no host with a slot");
    Ok(hosts)
}

fn append(hosts: &mut Vec<Host>, names: Vec<String>, slots: u32) -> Result {
    check_count(hosts.len() + names.len())?;
    hosts.extend(names.into_iter().filter(|_| slots > 0).map(|name| Host { name, slots }));
    Ok(())
}

/// Reads a file with one host on each line, as MPICH's `HOST[:SLOTS]`, Open MPI's `HOST [slots=N]`, Torque's
/// `HOST np=N` or Grid Engine's `HOST N QUEUE CPUS`.
pub fn read_file(path: &Path) -> Result<Vec<Host>> {
    read_file_among(path, &|_| false)
}

/// The same, but a name that `is_known` may have any characters.
pub fn read_file_among(path: &Path, is_known: &dyn Fn(&str) -> bool) -> Result<Vec<Host>> {
    let bytes = text_file::read(path)?;
    let mut hosts = Vec::new();
    for (number, line) in text_file::lines(&bytes) {
        let line = String::from_utf8_lossy(line);
        let parsed = parse_known(&line, is_known).unwrap_or_else(|| parse_line(&line));
        let appended = parsed.and_then(|(names, slots)| append(&mut hosts, names, slots));
        appended.map_err(|cause| error!(Arg, "{}:{number}: {cause}", path.display()))?;
    }
    ensure!(!hosts.is_empty(), Arg, "{} names no host with a slot", path.display());
    Ok(hosts)
}

/// How many slots there are in all, as far as an `int` can tell.
pub fn slots(hosts: &[Host]) -> u32 {
    hosts.iter().fold(0u32, |total, host| total.saturating_add(host.slots)).min(i32::MAX as u32)
}

/// Each of the hosts once for each of its slots, round and round: one host after the other, or `by_node`
/// one slot of each distinct host in turn.
pub fn deal(hosts: &[Host], by_node: bool) -> impl Iterator<Item = &Host> {
    let (in_order, merged) = if by_node { (&[][..], merge_repeated(hosts)) } else { (hosts, Vec::new()) };
    let turns = merged.iter().map(|&(_, slots)| slots).max().unwrap_or(0);
    let in_turn = (0..turns).flat_map(move |turn| {
        Vec::from_iter(merged.iter().filter(|&&(_, slots)| turn < slots).map(|&(host, _)| host))
    });
    in_order.iter().flat_map(|host| iter::repeat_n(host, host.slots as usize)).chain(in_turn).cycle()
}

/// Whether `name` stands for the host that calls itself `own`. Nothing is looked up.
pub fn is_same(name: &str, own: &str) -> bool {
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

/// A line that begins with a known name, the longest if there are several, and goes on as any other.
fn parse_known(line: &str, is_known: &dyn Fn(&str) -> bool) -> Option<Result<(Vec<String>, u32)>> {
    let separators = line.rmatch_indices([':', '#', ' ', '\t']).map(|(at, _)| at);
    let mut ends = iter::once(line.len()).chain(separators).filter(|end| (1..=MAX_NAME).contains(end));
    let (name, rest) = line.split_at(ends.find(|&end| is_known(&line[..end]))?);
    Some(parse_line(&format!("host{rest}")).map(|(_, slots)| (vec![name.to_owned()], slots)))
}

/// `[USER@]HOST[:SLOTS]`, where an IPv6 address needs brackets if slots follow.
fn parse_entry(entry: &str) -> Result<(Vec<String>, Option<u32>)> {
    let (user, entry) = entry.split_at(entry.rfind('@').map_or(0, |at| at + 1));
    let (name, slots) = match entry.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, "")) => (address, None),
        Some((address, rest)) if rest.starts_with(':') => (address, Some(&rest[1..])),
        _ if entry.parse::<Ipv6Addr>().is_ok() => (entry, None),
        _ => entry.split_once(':').map_or((entry, None), |(name, slots)| (name.trim_end(), Some(slots))),
    };
    let unreadable =
        || error!(Arg, "\"{name:.80}\" is not a range such as node[01-04,07] of up to {MAX_ENTRIES} hosts");
    let names =
        if name.contains('[') { ranges::expand(name).ok_or_else(unreadable)? } else { vec![name.into()] };
    Ok((with_user(user, names)?, slots.map(slot_count).transpose()?))
}

/// `user` is empty, or ends in `@`.
fn with_user(user: &str, names: Vec<String>) -> Result<Vec<String>> {
    names
        .into_iter()
        .map(|name| format!("{user}{name}"))
        .map(|name| check_name(&name).map(|()| name))
        .collect()
}

/// A host with none is left out.
fn slot_count(text: &str) -> Result<u32> {
    if text.trim() == "0" { Ok(0) } else { count(text) }
}

/// The hosts of a line, and the slots of each.
fn parse_line(line: &str) -> Result<(Vec<String>, u32)> {
    let line = line.split('#').next().unwrap_or_default();
    let close_up = |line: &str, mark| {
        let parts = line.split(mark).map(str::trim).enumerate();
        String::from_iter(parts.flat_map(|(index, part)| [if index > 0 { mark } else { "" }, part]))
    };
    // Spaces may surround `=` and `:`.
    let line = close_up(&close_up(line, "="), ":");
    let words = Vec::from_iter(line.split_whitespace());
    let Some((entry, mut words)) = words.split_first() else { return Ok((Vec::new(), 0)) };
    let ((mut names, mut slots), mut most) = (parse_entry(entry)?, None);
    // Grid Engine's queue and CPUs, and Torque's properties of a node, are for the scheduler.
    let is_torques = words.iter().any(|word| word.to_ascii_lowercase().starts_with("np="));
    if let [number, rest @ ..] = words
        && slots.is_none()
        && number.bytes().all(|byte| byte.is_ascii_digit())
    {
        slots = Some(slot_count(number)?);
        words = if rest.first().is_some_and(|queue| queue.contains('@') && !queue.contains('=')) {
            &[]
        } else {
            rest
        };
    }
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or_default();
        match &*key.to_ascii_lowercase() {
            "slots" | "cpu" | "count" | "np" => slots = Some(slot_count(value)?),
            "max_slots" | "max-slots" => most = Some(count(value)?),
            "user" | "username" => names = with_user(&format!("{value}@"), names)?,
            // MPICH's hint at an address, which ranks find by themselves.
            "ifhn" => {}
            "binding" => bail!(Arg, "a host cannot have its own binding; pin ranks with --bind-to"),
            "port" => bail!(
                Arg,
                "a host's port belongs in ~/.ssh/config, or for all hosts in --ssh \"ssh -p PORT\""
            ),
            _ if is_torques => {}
            _ => bail!(Arg, "\"{word:.80}\" is not slots=N, max_slots=N or user=NAME; a line has one host"),
        }
    }
    Ok((names, slots.or(most).unwrap_or(1)))
}
