//! The text of a [`Profile`].

use std::fmt;

use crate::profile::{Cost, Function, Profile, Site};
use crate::spread::Spread;

/// How many functions get a line,
const FUNCTIONS: usize = 20;
/// how many call sites,
const SITES: usize = 10;
/// and how many hosts are named.
const HOSTS: usize = 4;

/// A number with three digits, in the first of the units that allows that. Each is a thousand times the last.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1e3, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}", units[unit])
}

fn time(seconds: f64) -> String {
    scaled(seconds * 1e9, &["ns", "us", "ms", "s"])
}

fn size(bytes: u64) -> String {
    scaled(bytes as f64, &["B", "kB", "MB", "GB", "TB", "PB"])
}

/// The columns that `is_text` picks are aligned to the left, and the others to the right.
fn table<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    lines: &[[String; N]],
    is_text: fn(usize) -> bool,
) -> fmt::Result {
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
    lines.iter().try_for_each(|line| {
        let cells = line.iter().enumerate().map(|(column, cell)| match is_text(column) {
            true => format!("  {cell:<0$}", width(column)),
            false => format!("  {cell:>0$}", width(column)),
        });
        writeln!(f, "{}", String::from_iter(cells).trim_end())
    })
}

fn write_rest<'a>(f: &mut fmt::Formatter<'_>, rest: impl ExactSizeIterator<Item = &'a Cost>) -> fmt::Result {
    match (rest.len(), rest.map(|it| it.time.mean_seconds).sum()) {
        (0, _) => Ok(()),
        (count, seconds) => {
            writeln!(f, "    and {count} more with {} together, which --report lists", time(seconds))
        }
    }
}

impl Profile {
    fn share(&self, seconds: f64) -> String {
        let whole = (self.in_mpi.time.mean_seconds + self.outside_mpi.mean_seconds).max(f64::MIN_POSITIVE);
        format!("{:.1}%", 100.0 * seconds / whole)
    }

    fn line(&self, name: &str, spread: &Spread, counts: Option<(u64, u64)>) -> [String; 10] {
        let Spread { mean_seconds, least_seconds, most_seconds, most_in, imbalance } = *spread;
        let [calls, each, bytes] = counts.map_or_else(Default::default, |(calls, bytes)| {
            let each = time(mean_seconds * self.ranks.len() as f64 / calls as f64);
            [calls.to_string(), each, if bytes > 0 { size(bytes) } else { String::new() }]
        });
        let (share, imbalance) = (self.share(mean_seconds), format!("{imbalance:.2}"));
        let [mean, least, most] = [mean_seconds, least_seconds, most_seconds].map(time);
        [name.into(), mean, share, calls, each, bytes, least, most, most_in.to_string(), imbalance]
    }

    fn write_functions(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading =
            ["", "mean time", "share", "calls", "per call", "bytes", "least", "most", "in rank", "imbalance"];
        let add = |(calls, bytes): (u64, u64), it: &Function| {
            (calls.saturating_add(it.calls), bytes.saturating_add(it.bytes))
        };
        let counts = Some(self.functions.iter().fold((0, 0), add)).filter(|&(calls, _)| calls > 0);
        let mut lines = vec![
            heading.map(String::from),
            self.line("outside MPI", &self.outside_mpi, None),
            self.line("in MPI", &self.in_mpi.time, counts),
        ];
        let (shown, rest) = self.functions.split_at(self.functions.len().min(FUNCTIONS));
        let line =
            |it: &Function| self.line(&format!("  {}", it.name), &it.cost.time, Some((it.calls, it.bytes)));
        lines.extend(shown.iter().map(line));
        table(f, &lines, |column| column == 0)?;
        write_rest(f, rest.iter().map(|it| &it.cost))
    }

    fn write_sites(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |name: &str, Cost { time: spread, waiting_seconds, late_rank }: &Cost, at: &str| {
            let (mean, late) = (spread.mean_seconds, late_rank.map(|it| it.to_string()).unwrap_or_default());
            let [waiting, rest] = [*waiting_seconds, (mean - waiting_seconds).max(0.0)].map(time);
            [name.into(), time(mean), self.share(mean), waiting, late, rest, at.escape_debug().collect()]
        };
        let heading = ["", "mean time", "share", "waiting", "for rank", "transferring", "called at"];
        let mut lines = vec![heading.map(String::from), line("in MPI", &self.in_mpi, "")];
        let (shown, rest) = self.sites.split_at(self.sites.len().min(SITES));
        lines.extend(shown.iter().map(|Site { name, cost, at, .. }| line(&format!("  {name}"), cost, at)));
        table(f, &lines, |column| column == 0 || column == 6)?;
        write_rest(f, rest.iter().map(|it| &it.cost))
    }

    fn write_notes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(until) = self.waiting_until_seconds.map(time) {
            writeln!(
                f,
                "  calls came too fast to tell waiting from transferring after the first {until}; --trace always does"
            )?;
        }
        let (named, more) = self.oversubscribed_hosts.split_at(self.oversubscribed_hosts.len().min(HOSTS));
        if !named.is_empty() {
            let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
            let hosts = named.join(", ");
            writeln!(f, "  ranks shared cores on {hosts}{more}, so these times include waiting for a core")?;
        }
        Ok(())
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.ranks.len() == 1 { "" } else { "s" };
        let clock = if self.is_simulated { ", in simulated time" } else { "" };
        writeln!(f, "profile of {} rank{plural}{clock}", self.ranks.len())?;
        self.write_functions(f)?;
        self.write_sites(f)?;
        if !self.gpu.is_empty() {
            writeln!(f, "  GPU memory")?;
        }
        self.gpu.iter().try_for_each(|it| writeln!(f, "    {:<20}  {:>7}", it.way, size(it.bytes)))?;
        self.write_notes(f)
    }
}
