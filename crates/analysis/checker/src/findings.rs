//! Gathering what the rules report, and grouping what repeats.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tutti_journal::{At, CallSite, Places, Processes};
use tutti_site::Place;
use tutti_site::lines::is_unoptimized;

use crate::{Finding, Kind, Severity, Side};

/// How many notes from one source line an example keeps.
const PER_LINE: usize = 2;

/// One call's part in a finding.
#[derive(Clone)]
pub struct Note {
    pub process: usize,
    pub at: At,
    /// The name of the routine, unless the site is that of an instruction.
    call: &'static str,
    /// What it does, such as "sends 4 MPI_INT".
    pub detail: String,
}

impl Note {
    pub fn new(process: usize, at: At, detail: impl Display) -> Self {
        Self { process, at, call: at.routine.name(), detail: detail.to_string() }
    }

    /// For a site that is no call, but such as a "load".
    pub fn of_instruction(call: &'static str, process: usize, at: At, detail: impl Display) -> Self {
        Self { call, ..Self::new(process, at, detail) }
    }
}

/// A routine, and where it is called.
type Line = (Rc<Place>, &'static str);

/// A process's job and rank.
type Rank = (u32, u32);

#[derive(Default)]
struct Group {
    /// The occurrence with the lowest ranks, so that the report does not depend on which journal came first.
    example: Vec<(Rank, Line, Note)>,
    count: u64,
    ranks: BTreeSet<Rank>,
}

#[derive(Default)]
pub struct Findings {
    places: Places,
    /// By process and site.
    are_unoptimized: FxHashMap<(usize, u32), bool>,
    groups: BTreeMap<(Kind, BTreeSet<Line>, String), Group>,
}

impl Findings {
    pub fn add(&mut self, all: &Processes, kind: Kind, summary: String, notes: Vec<Note>, count: u64) {
        let example = Vec::from_iter(notes.into_iter().map(|note| {
            let Note { process, at, .. } = note;
            let place = self.places.of(all, process, at.site);
            (all[process].job_and_rank(), (place, note.call), note)
        }));
        let lines = example.iter().map(|(_, line, _)| line.clone()).collect();
        let group = self.groups.entry((kind, lines, summary)).or_default();
        let ranks = || example.iter().map(|it| it.0);
        group.ranks.extend(ranks());
        if group.count == 0 || ranks().lt(group.example.iter().map(|it| it.0)) {
            group.example = example;
        }
        group.count += count;
    }

    /// Whether a note's site is known to be compiled as it is written. An optimizer may load what the program never uses.
    pub fn is_unoptimized(&mut self, all: &Processes, &Note { process, at, .. }: &Note) -> bool {
        let find =
            || matches!(all[process].site(at.site), Some(CallSite::Compiled(it)) if is_unoptimized(it));
        *self.are_unoptimized.entry((process, at.site)).or_insert_with(find)
    }

    pub fn has_errors(&self) -> bool {
        self.groups.keys().any(|(kind, ..)| kind.severity() == Severity::Error)
    }

    pub fn into_list(self, all: &Processes) -> Vec<Finding> {
        let finding = |((kind, _, summary), Group { example, count, ranks })| {
            let mut shown = BTreeMap::<Line, usize>::new();
            let side = |((job, rank), line, note): (Rank, Line, Note)| {
                let times = *shown.entry(line.clone()).and_modify(|times| *times += 1).or_insert(1);
                let (place, host) = (Place::clone(&line.0), all[note.process].host.clone());
                let (call, detail) = (line.1, note.detail);
                (times <= PER_LINE).then_some(Side { job, rank, host, call, place, detail })
            };
            let sides = example.into_iter().filter_map(side).collect();
            let ranks = Vec::from_iter(BTreeSet::from_iter(ranks.into_iter().map(|(_, rank)| rank)));
            Finding { kind, severity: Kind::severity(kind), summary, sides, count, ranks }
        };
        self.groups.into_iter().map(finding).collect()
    }
}
