//! A report in words, on one screen.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use tutti_site::{Backtrace, printable};

use crate::detector::WARN_AFTER;
use crate::grouping::{Group, Piece, Row, group, list};
use crate::report::{Call, Dependency, NearMiss, Rank, Ranks, State};
use crate::{Exemption, Kind, Report, ReportKind};

/// The most lines for what the ranks do,
const ACTIVITY_LINES: usize = 28;
/// and for near misses.
const NEAR_MISS_LINES: usize = 8;

/// The most lines for what the ranks do if that includes stacks,
const LINES_WITH_STACKS: usize = 80;
/// and for one stack.
const STACK_LINES: usize = 10;

/// The most needs that are printed for one call.
const NEEDS: usize = 4;

/// What all sentences of a report go by.
struct Style {
    sizes: HashMap<u32, u32>,
    has_hosts: bool,
}

/// The text about one rank, after its number.
struct Sentence<'a> {
    style: &'a Style,
    row: Row,
}

fn of_job(job: Option<u32>) -> String {
    match job {
        None => " of another job".into(),
        Some(0) => " of the first job".into(),
        Some(job) => format!(" of spawned job {job}"),
    }
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Sentence<'_> {
    fn push(&mut self, piece: Piece) -> &mut Self {
        self.row.pieces.push(piece);
        self
    }

    /// Names come from programs, and must not act on a terminal.
    fn words(&mut self, words: impl ToString) -> &mut Self {
        self.push(Piece::Words(printable(&words.to_string())))
    }

    fn new_line(&mut self) -> &mut Self {
        self.push(Piece::Words("\n    ".into()))
    }

    fn ranks(&mut self, spans: &[Ranks]) -> &mut Self {
        for (place, spans) in spans.chunk_by(|one, next| one.job == next.job).enumerate() {
            let (job, is_own) = (spans[0].job, spans[0].job == Some(self.row.job));
            let ranks: Vec<u32> = spans.iter().flat_map(|span| span.first..=span.last).collect();
            let size = is_own.then(|| self.style.sizes[&self.row.job]);
            self.words(if place > 0 { " and " } else { "" });
            match ranks[..] {
                [rank] => self.words("rank ").push(Piece::Number(rank, size)),
                _ => self.words(list(&ranks)),
            };
            self.words(if is_own { String::new() } else { of_job(job) });
        }
        self
    }

    fn peer(&mut self, need: &Dependency) -> &mut Self {
        let [peer] = need.ranks[..] else { return self.words("any rank") };
        let local = need.local_rank.filter(|&local| local != peer.first);
        let local = local.map(|local| format!(" (rank {local} there)"));
        self.ranks(&[peer]).push(Piece::Optional(local.unwrap_or_default()))
    }

    fn tag(&mut self, need: &Dependency) -> &mut Self {
        match need.tag {
            Some(tag) => self.words(" with tag ").push(Piece::Number(tag, None)),
            None if need.on.is_some() => self.words(" with any tag"),
            None => self,
        }
    }

    fn on(&mut self, need: &Dependency) -> &mut Self {
        self.words(need.on.as_ref().map(|name| format!(" on {name}")).unwrap_or_default())
    }

    fn bytes(&mut self, bytes: Option<usize>) -> &mut Self {
        self.push(Piece::Optional(
            bytes.map(|bytes| format!(" ({})", plural(bytes, "byte"))).unwrap_or_default(),
        ))
    }

    fn need(&mut self, need: &Dependency) -> &mut Self {
        let is_held_up = !need.held_up_by.is_empty();
        self.words("for ");
        match need.kind {
            Kind::Message => self.words("a message from ").peer(need).tag(need).on(need),
            Kind::Receive => {
                self.peer(need).words(" to receive a message").tag(need).on(need).bytes(need.bytes)
            }
            Kind::Collective if is_held_up => {
                self.ranks(&need.held_up_by).words(" to join the collective").on(need)
            }
            Kind::Collective if need.is_joined => {
                self.words("a collective").on(need).words(" that all have joined; do their calls agree?")
            }
            Kind::Collective if need.ranks.is_empty() => self.words("a collective").on(need),
            Kind::Collective => self.ranks(&need.ranks).words(" in a collective").on(need),
            Kind::Finalize if is_held_up => self.ranks(&need.held_up_by).words(" to call it too"),
            Kind::Finalize => self.words("the other ranks"),
            Kind::Lock if is_held_up => {
                self.words("the lock of ").peer(need).on(need).words(", held by ").ranks(&need.held_up_by)
            }
            Kind::Lock => self.words("the lock of ").peer(need).on(need),
            Kind::Post => self.peer(need).words(" to call MPI_Win_post").on(need),
            Kind::Complete => self.ranks(&need.ranks).words(" to call MPI_Win_complete").on(need),
            Kind::Partitions => self.words("partitions from ").peer(need).tag(need),
            Kind::Pready => self.words("its own MPI_Pready, to send partitions to ").peer(need),
            Kind::GeneralizedRequest => self.words("its own MPI_Grequest_complete"),
            Kind::Connection => self.words("a connection with another job"),
        }
    }

    fn call(&mut self, Call { call, place, needs, more_needs, polls }: &Call) -> &mut Self {
        self.push(if *polls { Piece::Verb(" polls", " poll") } else { Piece::Verb(" waits", " wait") });
        self.words(format_args!(" in {} at {place}", call.as_deref().unwrap_or("MPI")));
        for need in needs.iter().take(NEEDS) {
            if needs.len() == 1 { self.words(" ") } else { self.new_line() }.need(need);
        }
        match needs.len().saturating_sub(NEEDS) + more_needs {
            0 => self,
            more => self.new_line().words("and for ").push(Piece::Number(more as u32, None)).words(" more"),
        }
    }

    fn state(&mut self, state: State, stack: Option<&Backtrace>) -> &mut Self {
        let (one, several, rest) = match state {
            State::Starting => (" has", " have", " not initialized MPI"),
            State::Running | State::Waiting => {
                (" is", " are", " running, or at least not waiting long in MPI")
            }
            State::Stopped => (" is", " are", " stopped"),
            State::Finalized => (" has", " have", " finalized MPI"),
            State::Failed => (" has", " have", " failed"),
            State::Exited => (" has", " have", " exited"),
            State::Died => (" has", " have", " died"),
        };
        self.push(Piece::Verb(one, several)).words(rest);
        match (state, stack) {
            (State::Failed, Some(Backtrace { call: Some(call), place, .. })) => {
                self.words(format_args!(" in {call} at {place}"))
            }
            _ => stack
                .iter()
                .flat_map(|it| it.lines(STACK_LINES))
                .fold(self, |it, line| it.new_line().words(line)),
        }
    }

    fn near_miss(&mut self, NearMiss { from, to, tag, on, bytes, differs }: &NearMiss) -> &mut Self {
        self.words(": a message from ").ranks(&[*from]);
        if *to != Ranks::one(Some(self.row.job), self.row.rank) {
            self.words(" to ").ranks(&[*to]);
        }
        self.words(" with tag ")
            .push(Piece::Number(*tag, None))
            .words(format_args!(" on {on}"))
            .bytes(Some(*bytes));
        self.words(format_args!(" has another {differs}"))
    }
}

impl Style {
    fn row(&self, rank: &Rank, write: impl FnOnce(&mut Sentence)) -> Row {
        let row = Row { job: rank.job, rank: rank.rank, pieces: Vec::new() };
        let mut sentence = Sentence { style: self, row };
        sentence.words(if rank.job > 0 { of_job(Some(rank.job)) } else { String::new() });
        write(&mut sentence);
        sentence.row
    }

    /// One for each of a rank's threads that waits, or one for its state.
    fn activities(&self, rank: &Rank) -> Vec<Row> {
        let row = |call: Option<&Call>| {
            self.row(rank, |it| {
                let host = rank.host.as_ref().filter(|_| self.has_hosts);
                it.push(Piece::Optional(host.map(|host| format!(" on {host}")).unwrap_or_default()));
                _ = if let Some(call) = call {
                    it.call(call)
                } else {
                    it.state(rank.state, rank.stack.as_ref())
                };
            })
        };
        if rank.waits.is_empty() { vec![row(None)] } else { rank.waits.iter().map(Some).map(row).collect() }
    }
}

/// Writes as many groups as fit. Says whether any has an `r`, and whether any has a `*`.
fn section(f: &mut fmt::Formatter<'_>, rows: &[Row], limit: usize) -> Result<[bool; 2], fmt::Error> {
    let height = |group: &Group| group.to_string().lines().count();
    let mut groups = group(rows, false);
    if groups.len() > limit || groups.iter().map(height).sum::<usize>() > limit {
        groups = group(rows, true);
    }
    // The odd ones out are the likeliest to be at fault, and the largest group shows what they differ from.
    let mut order: Vec<usize> = (0..groups.len()).collect();
    order.sort_by_key(|&place| groups[place].len());
    order.rotate_right(groups.len().min(1));
    let heights =
        order.iter().scan(0, |sum, &place| Some(*sum + height(&groups[place])).inspect(|it| *sum = *it));
    let fitting = heights.take_while(|&sum| sum <= limit).count();
    let (shown, rest) = order.split_at_mut(fitting);
    shown.sort_unstable();
    shown.iter().try_for_each(|&place| write!(f, "\n  {}", groups[place]))?;
    if !rest.is_empty() {
        let count: usize = rest.iter().map(|&place| groups[place].len()).sum();
        write!(f, "\n  and {count} more, which --report FILE.json would list")?;
    }
    Ok([0, 1].map(|symbol| shown.iter().any(|&place| groups[place].symbols()[symbol])))
}

impl Report {
    /// Whether ranks have failed in, or wait in, collectives of more than one name.
    fn has_different_collectives(&self) -> bool {
        let names = self.ranks.iter().flat_map(|rank| {
            let waits =
                rank.waits.iter().filter(|it| it.needs.iter().any(|need| need.kind == Kind::Collective));
            waits.map(|wait| &wait.call).chain(rank.stack.iter().map(|stack| &stack.call))
        });
        // A large-count twin is the same collective, and a wait for a request does not tell which it is.
        let names =
            names.flatten().filter(|name| !name.starts_with("MPI_Wait") && !name.starts_with("MPI_Test"));
        BTreeSet::from_iter(names.map(|name| name.trim_end_matches("_c"))).len() > 1
    }

    fn headline(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exemption = match (self.kind, self.simulated_seconds) {
            (ReportKind::Mismatch, _) if self.has_different_collectives() => {
                return f.write_str("the ranks are in different collectives:");
            }
            (ReportKind::Mismatch, _) => return f.write_str("where the ranks are:"),
            (ReportKind::Status, _) => return f.write_str("what the ranks are doing"),
            (ReportKind::Deadlock, None) => return f.write_str("deadlock: no rank can ever go on"),
            (ReportKind::Deadlock, Some(seconds)) => {
                return write!(f, "deadlock at {seconds:.9} s of simulated time: no rank can ever go on");
            }
            (ReportKind::Warning(exemption), _) => exemption,
        };
        let polled = if exemption == Exemption::Polling { " or polled" } else { "" };
        write!(
            f,
            "warning: possible deadlock: all ranks have waited{polled} for {} s, but the job is not ended, as ",
            WARN_AFTER.as_secs()
        )?;
        f.write_str(match exemption {
            Exemption::Setting => "TUTTI_DEADLOCK is warn",
            Exemption::Debugger => "a debugger is attached",
            Exemption::Timer => "a timer is set",
            Exemption::GeneralizedRequest => "a generalized request may yet be completed",
            Exemption::Threads => "other threads may yet call MPI",
            Exemption::Polling => "a rank that polls may yet go on",
        })
    }
}

/// A headline and indented lines, the last of which has no end.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let style = Style {
            sizes: self.ranks.iter().map(|rank| (rank.job, rank.rank + 1)).collect(),
            has_hosts: self.ranks.iter().any(|rank| rank.host != self.ranks[0].host),
        };
        self.headline(f)?;
        let activities = section(
            f,
            &Vec::from_iter(self.ranks.iter().flat_map(|rank| style.activities(rank))),
            if self.kind == ReportKind::Status { LINES_WITH_STACKS } else { ACTIVITY_LINES },
        )?;
        let near_misses =
            self.ranks.iter().flat_map(|rank| rank.near_misses.iter().map(move |miss| (rank, miss)));
        let near_misses =
            Vec::from_iter(near_misses.map(|(rank, miss)| style.row(rank, |it| _ = it.near_miss(miss))));
        if !near_misses.is_empty() {
            f.write_str("\nunmatched messages that nearly fit:")?;
        }
        let near_misses = section(f, &near_misses, NEAR_MISS_LINES)?;
        let notes = [
            (activities[0] || near_misses[0], "r is each rank's own number, and ranks wrap around"),
            (activities[1] || near_misses[1], "* differs from rank to rank"),
            (
                self.simulated_seconds.is_some() && self.ranks.iter().any(|rank| rank.other_threads > 0),
                "a simulated rank makes one MPI call at a time, so no other thread can end its wait",
            ),
        ];
        notes.iter().filter(|note| note.0).try_for_each(|(_, note)| write!(f, "\n({note})"))
    }
}
