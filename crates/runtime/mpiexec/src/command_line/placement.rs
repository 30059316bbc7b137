//! The words of `--map-by`, `--rank-by` and `--bind-to`, as Open MPI 4, Open MPI 5 and Hydra have them.

use std::path::PathBuf;

use tutti_error::{Result, bail, ensure, error};
use tutti_launch::placement::{
    Binding, CpuList, Level, Mapping, Numbering, Overload, Placement, RankOrder, Ranking, Turn, Unit,
};

use super::cpu_lists;
use super::values::{Table, count, exact, find, keyword, split_value};

/// A kind of hardware.
#[derive(Clone, Copy, PartialEq)]
struct Object {
    level: Level,
    /// Whether the word is only Open MPI 5's, which numbers the ranks of one object before those of the next.
    fills: bool,
}

const fn object(level: Level) -> Object {
    Object { level, fills: false }
}

const OBJECTS: Table<Object> = &[
    ("hwthread", object(Level::HardwareThread)),
    ("core", object(Level::Core)),
    ("l1cache l1dcache l1icache l1ucache", object(Level::L1Cache)),
    ("l2cache l2dcache l2icache l2ucache", object(Level::L2Cache)),
    ("l3cache l3dcache l3icache l3ucache", object(Level::L3Cache)),
    ("numa", object(Level::NumaNode)),
    ("socket skt", object(Level::Package)),
    ("package", Object { level: Level::Package, fills: true }),
    ("machine board node", object(Level::Machine)),
];

#[derive(Clone, Copy, PartialEq)]
enum MapWord {
    Hosts(Turn),
    PerObject,
    Sequence,
    RankFile,
    File,
    CpusPerRank,
    CpuList,
    Ordered,
    Span,
    Counts(Level),
    NoLocal,
    Oversubscribe(bool),
    Nothing,
}

const MAP_BY: Table<MapWord> = &[
    ("slot", MapWord::Hosts(Turn::Slots)),
    ("node", MapWord::Hosts(Turn::One)),
    ("ppr", MapWord::PerObject),
    ("seq", MapWord::Sequence),
    ("rankfile", MapWord::RankFile),
    ("file", MapWord::File),
    ("pe", MapWord::CpusPerRank),
    ("pe-list", MapWord::CpuList),
    ("ordered", MapWord::Ordered),
    ("span", MapWord::Span),
    ("hwtcpus", MapWord::Counts(Level::HardwareThread)),
    ("corecpus", MapWord::Counts(Level::Core)),
    ("nolocal", MapWord::NoLocal),
    ("oversubscribe", MapWord::Oversubscribe(true)),
    ("nooversubscribe", MapWord::Oversubscribe(false)),
    ("inherit noinherit", MapWord::Nothing),
];

#[derive(Clone, Copy, PartialEq)]
enum RankWord {
    Hosts(Turn),
    Fill,
    Span,
}

const RANK_BY: Table<RankWord> = &[
    ("slot", RankWord::Hosts(Turn::Slots)),
    ("node", RankWord::Hosts(Turn::One)),
    ("fill", RankWord::Fill),
    ("span", RankWord::Span),
];

#[derive(Clone, Copy, PartialEq)]
enum BindWord {
    None,
    /// The kernel's CPUs in the order of their numbers.
    ByNumber,
    Listed,
    CpuList,
    Ordered,
    Overload(Overload),
    Nothing,
}

const BIND_TO: Table<BindWord> = &[
    ("none", BindWord::None),
    ("rr", BindWord::ByNumber),
    ("user", BindWord::Listed),
    ("cpu-list cpulist", BindWord::CpuList),
    ("ordered", BindWord::Ordered),
    ("overload-allowed", BindWord::Overload(Overload::Share)),
    ("no-overload", BindWord::Overload(Overload::Refuse)),
    ("if-supported", BindWord::Nothing),
];

enum Word<T> {
    Own(T),
    Object(Object),
}

/// Looks in an option's own table and in that of the objects.
fn word<T: Copy + PartialEq>(table: Table<T>, text: &str) -> Result<Word<T>> {
    let object = find(OBJECTS, text).filter(|_| exact(table, text).is_none());
    let own = || {
        keyword(table, text)
            .map_err(|cause| error!(Arg, "{cause}, nor an object such as core, numa or socket"))
    };
    object.map_or_else(|| own().map(Word::Own), |object| Ok(Word::Object(object)))
}

/// Hydra's number after an object, as in `core:4`.
fn unit<'a>(level: Level, words: &mut std::iter::Peekable<impl Iterator<Item = &'a str>>) -> Result<Unit> {
    let number = words.next_if(|word| word.starts_with(|letter: char| letter.is_ascii_digit()));
    Ok(Unit { level, count: number.map_or(Ok(1), count)? })
}

/// Where a job's ranks are listed one by one.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    /// Each entry of a list of hosts takes one.
    Sequence,
    RankFile,
}

#[derive(Clone, PartialEq)]
enum Target {
    None,
    Unit(Unit),
    Lists(Binding),
}

/// What the options have said. A later one takes the place of an earlier one's directive, and adds to its qualifiers.
#[derive(Clone, Default)]
pub struct Choices {
    mapping: Mapping,
    /// Whether the mapping is still the one that variables gave.
    pub is_mapping_usual: bool,
    fills: bool,
    ranking: Option<Ranking>,
    target: Option<Target>,
    overload: Option<Overload>,
    cpus_per_rank: Option<u32>,
    /// What counts as a CPU, if not a core.
    cpu: Option<Level>,
    is_ordered: bool,
    pub cpu_list: Option<String>,
    pub listing: Option<Listing>,
    pub file: Option<PathBuf>,
    /// Whether a rank file has the kernel's numbers.
    pub is_physical: bool,
    pub ranks_per_host: Option<u32>,
    pub gpus_per_rank: Option<u32>,
    pub avoids_this_host: bool,
    pub may_oversubscribe: Option<bool>,
}

impl Choices {
    pub fn map_by(&mut self, text: &str) -> Result {
        // Open MPI 4 also puts commas between qualifiers.
        let is_comma_data =
            |part: &str| part.to_lowercase().starts_with("pe-") || part.to_lowercase().starts_with("file");
        let words = text
            .split(':')
            .flat_map(|part| part.splitn(if is_comma_data(part) { 1 } else { usize::MAX }, ','));
        let mut words = words.filter(|word| !word.is_empty()).peekable();
        while let Some((name, value)) = words.next().map(split_value) {
            let value = || value.ok_or_else(|| error!(Arg, "{name} needs a value after an equals sign"));
            match word(MAP_BY, name)? {
                Word::Object(object) => {
                    self.direct(Mapping {
                        object: Some(unit(object.level, &mut words)?),
                        ..Mapping::default()
                    });
                    self.fills = object.fills;
                }
                Word::Own(MapWord::Hosts(turn)) => {
                    // As `--ppn` does, `ppr` goes with either order of the hosts.
                    let is_kept = self.mapping.ranks_per_object.is_some() && !self.is_mapping_usual;
                    self.direct(Mapping { turn, ..if is_kept { self.mapping } else { Mapping::default() } })
                }
                Word::Own(MapWord::PerObject) => {
                    let (Some(ranks), Some(object)) = (words.next(), words.next()) else {
                        bail!(Arg, "ppr needs a number and an object, as in ppr:2:socket");
                    };
                    let (ranks_per_object, object) =
                        (Some(count(ranks)?), keyword(OBJECTS, object)?.level.into());
                    self.direct(Mapping { object: Some(object), ranks_per_object, ..self.mapping });
                }
                Word::Own(MapWord::Sequence) => self.listing = Some(Listing::Sequence),
                Word::Own(MapWord::RankFile) => self.listing = Some(Listing::RankFile),
                Word::Own(MapWord::File) => self.file = Some(value()?.into()),
                Word::Own(MapWord::CpusPerRank) => self.cpus_per_rank = Some(count(value()?)?),
                Word::Own(MapWord::CpuList) => self.cpu_list = Some(value()?.into()),
                Word::Own(MapWord::Ordered) => self.is_ordered = true,
                Word::Own(MapWord::Span) if self.mapping.object.is_some() => {
                    self.mapping.turn = Turn::Objects
                }
                Word::Own(MapWord::Counts(level)) => self.cpu = Some(level),
                Word::Own(MapWord::NoLocal) => self.avoids_this_host = true,
                Word::Own(MapWord::Oversubscribe(may)) => self.may_oversubscribe = Some(may),
                Word::Own(MapWord::Span | MapWord::Nothing) => {}
            }
        }
        Ok(())
    }

    fn direct(&mut self, mapping: Mapping) {
        (self.mapping, self.fills, self.is_mapping_usual) = (mapping, false, false);
    }

    pub fn rank_by(&mut self, text: &str) -> Result {
        let mut ranking = Ranking { turn: Some(Turn::Slots), order: None };
        for name in text.split([':', ',']) {
            match word(RANK_BY, name)? {
                Word::Object(object) => ranking.order = Some(RankOrder::Cycle(object.level)),
                Word::Own(RankWord::Hosts(turn)) => ranking.turn = Some(turn),
                Word::Own(RankWord::Fill) => ranking.order = Some(RankOrder::Fill),
                Word::Own(RankWord::Span) => ranking.turn = Some(Turn::Objects),
            }
        }
        self.ranking = Some(ranking);
        Ok(())
    }

    pub fn bind_to(&mut self, text: &str) -> Result {
        let mut words = text.split(':').peekable();
        while let Some(name) = words.next() {
            match word(BIND_TO, name)? {
                Word::Object(object) => {
                    self.target = Some(Target::Unit(unit(object.level, &mut words)?));
                    self.fills |= object.fills && self.mapping.object.is_none();
                }
                Word::Own(BindWord::None) => self.target = Some(Target::None),
                Word::Own(BindWord::ByNumber) => self.target = Some(Target::Lists(Binding::ByNumber)),
                Word::Own(BindWord::Listed) => {
                    let lists = cpu_lists::joined_by_plus(words.next().unwrap_or_default())?;
                    self.target = Some(Target::Lists(Binding::ByLocalRank { lists, wraps: false }));
                }
                Word::Own(BindWord::CpuList) => self.target = None,
                Word::Own(BindWord::Ordered) => self.is_ordered = true,
                Word::Own(BindWord::Overload(overload)) => self.overload = Some(overload),
                Word::Own(BindWord::Nothing) => {}
            }
        }
        Ok(())
    }

    /// The slots of every host, if the options set them without regard to its hardware.
    pub fn slots_per_host(&self) -> Option<u32> {
        self.ranks_per_host.or(self.mapping.ranks_per_object.filter(|_| self.maps_whole_hosts()))
    }

    fn maps_whole_hosts(&self) -> bool {
        self.mapping.object.is_some_and(|object| object.level == Level::Machine)
    }

    /// What the numbers in lists and in `PE=N` count.
    pub fn cpu(&self) -> Level {
        let binds_threads =
            matches!(self.target, Some(Target::Unit(Unit { level: Level::HardwareThread, .. })));
        if binds_threads { Level::HardwareThread } else { self.cpu.unwrap_or(Level::Core) }
    }

    /// Whether the options leave it to variables how ranks are pinned.
    pub fn leave_binding_open(&self, placement: &Placement) -> bool {
        self.target.is_none() && placement.binding.is_none()
    }

    /// `listed` has the CPUs of each rank, if there is a rank file.
    pub fn placement(&self, listed: Option<Vec<CpuList>>) -> Result<Placement> {
        let mut mapping = self.mapping;
        if self.maps_whole_hosts() {
            mapping = Mapping {
                turn: if mapping.turn == Turn::One { Turn::One } else { Turn::Slots },
                ..Mapping::default()
            };
        }
        let mut ranking = self.ranking.unwrap_or_default();
        if ranking.turn == Some(Turn::Objects) && ranking.order.is_none() {
            ranking.order =
                Some(RankOrder::Cycle(mapping.object.map_or(Level::Machine, |object| object.level)));
        }
        let only = self
            .cpu_list
            .as_ref()
            .filter(|_| !self.is_ordered)
            .map(|list| cpu_lists::slots(list, Some(self.cpu())));
        let only = only.transpose()?.unwrap_or_default();
        if self.listing.is_some() {
            (mapping, ranking) = Default::default();
        }
        let binding = match listed {
            Some(lists) => Some(Binding::ByRank(lists)).filter(|_| self.target != Some(Target::None)),
            None => self.binding(mapping.object)?,
        };

        let mut fills = self.fills && mapping.turn != Turn::Objects;
        if let Some(Binding::Units { unit, .. }) = binding {
            let has_slots = self.slots_per_host().is_some()
                || mapping.ranks_per_object.is_some()
                || self.listing.is_some();
            mapping.slots_need_units = self.cpus_per_rank.is_some() && !has_slots;
            if mapping.object.is_none() && unit == Level::HardwareThread.into() && self.cpu.is_none() {
                // Every core gets a rank before any gets a second.
                (mapping.object, fills) = (Some(Level::Core.into()), true);
            } else if mapping == (Mapping { object: Some(unit), ..Mapping::default() }) {
                mapping.object = None;
            }
        }
        if fills && self.ranking.is_none() {
            ranking.order = Some(RankOrder::Fill);
        }
        Ok(Placement {
            mapping,
            ranking,
            binding,
            only,
            except: CpuList::new(),
            gpus_per_rank: self.gpus_per_rank,
        })
    }

    fn binding(&self, object: Option<Unit>) -> Result<Option<Binding>> {
        let units = |unit, usual| {
            let overload = self.overload.unwrap_or(usual);
            Some(Binding::Units { unit, overload, spreads: false })
        };
        Ok(match (&self.target, self.cpus_per_rank, self.cpu_list.as_ref().filter(|_| self.is_ordered)) {
            (Some(Target::None), ..) => None,
            (Some(Target::Lists(binding)), ..) => Some(binding.clone()),
            (_, _, Some(list)) => {
                let lists =
                    cpu_lists::one_each(list, Numbering::Logical { level: self.cpu(), package: None })?;
                Some(Binding::ByLocalRank { lists, wraps: true })
            }
            (target, Some(count), None) => {
                let is_wider =
                    matches!(target, Some(Target::Unit(unit)) if unit.level < Level::Core || unit.count > 1);
                ensure!(
                    !is_wider,
                    Arg,
                    "PE={count} binds ranks to cores or hardware threads, but --bind-to names something else"
                );
                let usual =
                    if self.may_oversubscribe == Some(true) { Overload::Share } else { Overload::Refuse };
                units(Unit { level: self.cpu(), count }, usual)
            }
            (Some(Target::Unit(unit)), None, None) => units(*unit, Overload::Share),
            // As Open MPI does, bind ranks to what they are mapped to.
            (None, None, None) => object.and_then(|object| units(object, Overload::Unpin)),
        })
    }
}
