//! `--profile`: the calls by function and by call site.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use tutti_gpu::Way;
use tutti_journal::{Message, Places, Processes, Record, Routine, Tool, Total, Totals};
use tutti_site::Place;

use crate::category::Category;
use crate::spread::{Accumulator, Rank, Spread};
use crate::waits::{Caller, Wait, Waits};

/// The time of some calls.
#[derive(Serialize)]
pub struct Cost {
    #[serde(flatten)]
    pub time: Spread,
    /// The part of the mean that is spent waiting for late ranks.
    pub waiting_seconds: f64,
    /// The rank that has caused the most of that.
    pub late_rank: Option<Rank>,
}

#[derive(Serialize)]
pub struct Function {
    pub name: &'static str,
    category: &'static str,
    pub calls: u64,
    pub bytes: u64,
    #[serde(flatten)]
    pub cost: Cost,
}

/// The calls of one function at one place.
#[derive(Serialize)]
pub struct Site {
    pub name: &'static str,
    category: &'static str,
    /// The place, as text.
    pub at: String,
    place: Place,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Serialize)]
pub struct RankTime {
    #[serde(flatten)]
    rank: Rank,
    host: String,
    seconds: f64,
    mpi_seconds: f64,
}

/// The bytes in GPUs' memory that have gone one way.
#[derive(Serialize)]
pub struct GpuBytes {
    pub way: &'static str,
    pub bytes: u64,
}

fn name_of(way: Way) -> &'static str {
    match way {
        Way::ToHost => "copied to the host",
        Way::FromHost => "copied from the host",
        Way::OnDevice => "copied within a rank",
        Way::Mapped => "copied between ranks",
        Way::ReducedOnDevice => "reduced on the GPU",
        Way::ReducedOnHost => "reduced on the host",
    }
}

/// What the ranks have spent their time on. It displays as tables.
#[derive(Serialize)]
pub struct Profile {
    pub(crate) is_simulated: bool,
    pub(crate) in_mpi: Cost,
    pub(crate) outside_mpi: Spread,
    /// The costliest first.
    pub(crate) functions: Vec<Function>,
    /// Likewise.
    pub(crate) sites: Vec<Site>,
    pub(crate) ranks: Vec<RankTime>,
    /// The time since the launch after which no waiting has been measured, if there is one.
    pub(crate) waiting_until_seconds: Option<f64>,
    /// The hosts on which ranks have shared cores.
    pub(crate) oversubscribed_hosts: Vec<String>,
    /// The ways that any have gone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) gpu: Vec<GpuBytes>,
}

/// What calls are summed up by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Calls {
    All,
    Of(Routine),
    At(Routine, Rc<Place>),
}

/// A [`Cost`] while it is summed up.
#[derive(Default)]
struct Sum {
    time: Accumulator,
    waiting: u128,
    /// How much each rank has been waited for.
    late: BTreeMap<Rank, u64>,
    calls: u64,
    bytes: u64,
}

impl Sum {
    fn add(&mut self, rank: Rank, [time, waiting]: [u64; 2]) {
        self.time.add(rank, time);
        self.waiting += u128::from(waiting);
    }

    fn late_rank(&self) -> Option<Rank> {
        self.late.iter().rev().max_by_key(|&(_, time)| time).map(|(rank, _)| *rank)
    }
}

/// The tool that makes a [`Profile`].
#[derive(Default)]
pub struct Profiler {
    is_simulated: bool,
    ended: Vec<(usize, Totals)>,
    waits: Waits,
    waiting: BTreeMap<Caller, u64>,
    places: Places,
    sums: BTreeMap<Calls, Sum>,
}

impl Tool for Profiler {
    fn record(&mut self, all: &Processes, process: usize, record: &Record) {
        if let Record::Hello { is_simulated, .. } = record {
            self.is_simulated = *is_simulated;
        }
        self.waits.record(all, process, record);
        self.add_waits(all);
    }

    fn message(&mut self, all: &Processes, message: &Message) {
        self.waits.message(message);
        self.add_waits(all);
    }

    fn ended(&mut self, _: &Processes, process: usize, totals: &Totals) {
        self.ended.push((process, totals.clone()));
    }
}

impl Profiler {
    fn add_waits(&mut self, all: &Processes) {
        for Wait { caller: caller @ (process, routine, site), nanoseconds, late } in
            self.waits.found.drain(..)
        {
            *self.waiting.entry(caller).or_default() += nanoseconds;
            let at = (site > 0).then(|| Calls::At(routine, self.places.of(all, process, site)));
            for calls in [Calls::All, Calls::Of(routine)].into_iter().chain(at) {
                *self.sums.entry(calls).or_default().late.entry(Rank::from(&all[late])).or_default() +=
                    nanoseconds;
            }
        }
    }

    /// Adds what a process has spent on one routine, and gives the waiting in that.
    fn add_routine(&mut self, all: &Processes, process: usize, total: &Total, totals: &Totals) -> u64 {
        let (rank, routine) = (Rank::from(&all[process]), total.routine);
        let waits = self.waiting.range((process, routine, 0)..=(process, routine, u32::MAX));
        let waiting = total.nanoseconds.min(waits.map(|(_, time)| time).sum());
        let sum = self.sums.entry(Calls::Of(routine)).or_default();
        sum.add(rank, [total.nanoseconds, waiting]);
        (sum.calls, sum.bytes) =
            (sum.calls.saturating_add(total.calls), sum.bytes.saturating_add(total.bytes));

        let mut lines = FxHashMap::<Rc<Place>, [u64; 2]>::default();
        for site in totals.sites.iter().filter(|site| site.routine == routine) {
            let [time, waiting] = lines.entry(self.places.of(all, process, site.site)).or_default();
            *time = time.saturating_add(site.nanoseconds);
            *waiting += site.nanoseconds.min(*self.waiting.get(&(process, routine, site.site)).unwrap_or(&0));
        }
        // The sites of short calls are only sampled, so their waiting is spread over the time that is left.
        let placed: u64 = lines.values().map(|[_, waiting]| waiting).sum();
        let share =
            waiting.saturating_sub(placed) as f64 / total.nanoseconds.saturating_sub(placed).max(1) as f64;
        for (place, [time, waiting]) in lines {
            let waiting = waiting + ((time - waiting) as f64 * share).round() as u64;
            self.sums.entry(Calls::At(routine, place)).or_default().add(rank, [time, waiting]);
        }
        waiting
    }

    fn cost(&self, calls: &Calls, processes: usize) -> Cost {
        let sum = &self.sums[calls];
        let of_routine = || {
            if let Calls::At(routine, _) = calls { self.sums[&Calls::Of(*routine)].late_rank() } else { None }
        };
        Cost {
            time: sum.time.spread(processes),
            waiting_seconds: sum.waiting as f64 / processes as f64 / 1e9,
            late_rank: sum.late_rank().or_else(of_routine).filter(|_| sum.waiting > 0),
        }
    }

    /// `None` if no process has ended.
    pub fn finish(mut self, all: &Processes) -> Option<Profile> {
        self.waits.finish(all);
        self.add_waits(all);
        let ended = std::mem::take(&mut self.ended);
        let processes = Some(ended.len()).filter(|&count| count > 0)?;
        let (mut outside, mut ranks) = (Accumulator::default(), Vec::new());
        for &(process, ref totals) in &ended {
            let (rank, mut inside, mut waiting) = (Rank::from(&all[process]), 0_u64, 0);
            for total in &totals.routines {
                inside = inside.saturating_add(total.nanoseconds);
                waiting += self.add_routine(all, process, total, totals);
            }
            self.sums.entry(Calls::All).or_default().add(rank, [inside, waiting]);
            // The calls of several threads, and those of callbacks, may add up to more than the whole.
            outside.add(rank, totals.nanoseconds.saturating_sub(inside));
            let [seconds, mpi_seconds] = [totals.nanoseconds, inside].map(|time| time as f64 / 1e9);
            ranks.push(RankTime { rank, host: all[process].host.clone(), seconds, mpi_seconds });
        }
        ranks.sort_by_key(|it| it.rank);
        let (functions, sites) = self.rows(processes);
        let sharing = ended.iter().filter(|(_, totals)| totals.shares_cores);
        let hosts = BTreeSet::from_iter(sharing.map(|&(process, _)| all[process].host.clone()));
        let gpu = Way::ALL.into_iter().enumerate().map(|(index, way)| GpuBytes {
            way: name_of(way),
            bytes: ended.iter().fold(0, |sum, (_, totals)| totals.gpu_bytes[index].saturating_add(sum)),
        });
        Some(Profile {
            is_simulated: self.is_simulated,
            in_mpi: self.cost(&Calls::All, processes),
            outside_mpi: outside.spread(processes),
            functions,
            sites,
            ranks,
            waiting_until_seconds: all.recorded_until().map(|time| time as f64 / 1e9),
            oversubscribed_hosts: hosts.into_iter().collect(),
            gpu: gpu.filter(|it| it.bytes > 0).collect(),
        })
    }

    fn rows(&self, processes: usize) -> (Vec<Function>, Vec<Site>) {
        let (mut functions, mut sites) = (Vec::new(), Vec::new());
        for (key, &Sum { calls, bytes, .. }) in &self.sums {
            let (Calls::Of(routine) | Calls::At(routine, _)) = *key else { continue };
            let (name, category, cost) =
                (routine.name(), Category::of(routine).name(), self.cost(key, processes));
            match key {
                Calls::At(_, place) => sites.push(Site {
                    name,
                    category,
                    at: place.to_string(),
                    place: Place::clone(place),
                    cost,
                }),
                _ => functions.push(Function { name, category, calls, bytes, cost }),
            }
        }
        let costlier = |a: &Cost, b: &Cost| b.time.mean_seconds.total_cmp(&a.time.mean_seconds);
        functions.sort_by(|a, b| costlier(&a.cost, &b.cost).then(a.name.cmp(b.name)));
        sites.sort_by(|a, b| costlier(&a.cost, &b.cost).then(a.name.cmp(b.name)));
        (functions, sites)
    }
}
