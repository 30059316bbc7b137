//! What a simulation has found, for a person and as JSON.

use std::fmt;

use serde::Serialize;

use crate::energy::Energy;
use crate::model::Model;
use crate::rank::Rank;

/// How many links are named.
const BUSIEST: usize = 5;

/// The result of a simulation. Times are in seconds.
#[derive(Serialize)]
pub struct Report {
    /// From `MPI_Init` until the last rank has finished with MPI.
    predicted_seconds: f64,
    /// The mean over the ranks.
    #[serde(flatten)]
    mean: Split,
    hosts: usize,
    messages: u64,
    /// How often a rank was woken, which is what a simulation costs.
    hand_offs: u64,
    busiest_links: Vec<LinkUse>,
    #[serde(skip_serializing_if = "Option::is_none")]
    energy: Option<Energy>,
    ranks: Vec<RankTime>,
}

/// Parts of the predicted time.
#[derive(Clone, Copy, Serialize)]
struct Split {
    computing_seconds: f64,
    transferring_seconds: f64,
    waiting_seconds: f64,
}

#[derive(Serialize)]
struct RankTime {
    host: String,
    #[serde(flatten)]
    split: Split,
}

#[derive(Serialize)]
struct LinkUse {
    name: String,
    bytes: u64,
    /// The part of what it could have carried in the whole run.
    utilization: f64,
}

impl Report {
    pub(crate) fn new(model: &Model, hand_offs: u64) -> Self {
        let total = model.end;
        let split = |computing_seconds: f64, transferring_seconds: f64| Split {
            computing_seconds,
            transferring_seconds,
            waiting_seconds: (total - computing_seconds - transferring_seconds).max(0.0),
        };
        let mean =
            |part: fn(&Rank) -> f64| model.ranks.iter().map(part).sum::<f64>() / model.ranks.len() as f64;
        let ranks = (0..).zip(&model.ranks).map(|(number, rank)| RankTime {
            host: model.platform.name(model.placement.host(number)).to_owned(),
            split: split(rank.computed, rank.transferred),
        });
        let used = model.network.traffic().iter().filter(|it| it.bytes > 0.0 && total > 0.0);
        let mut loads: Vec<_> =
            used.map(|it| (it.bytes / model.platform.mean_bandwidth(it.link, total) / total, it)).collect();
        loads.sort_by(|a, b| b.0.total_cmp(&a.0));
        let busiest = loads.into_iter().take(BUSIEST).map(|(utilization, it)| LinkUse {
            name: model.platform.link_name(it.link.id),
            bytes: it.bytes as u64,
            utilization,
        });
        Self {
            predicted_seconds: total,
            mean: split(mean(|rank| rank.computed), mean(|rank| rank.transferred)),
            hosts: model.placement.host_count(),
            messages: model.messages,
            hand_offs,
            busiest_links: busiest.collect(),
            energy: Energy::new(model),
            ranks: ranks.collect(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (total, ranks) = (self.predicted_seconds, self.ranks.len());
        let Self { hosts, messages, .. } = self;
        writeln!(
            f,
            "predicted time {} (ranks: {ranks}, hosts: {hosts}, messages: {messages})",
            Seconds(total)
        )?;
        let Split { computing_seconds, transferring_seconds, waiting_seconds } = self.mean;
        let parts = [
            ("computing", computing_seconds),
            ("transferring", transferring_seconds),
            ("waiting", waiting_seconds),
        ];
        for (name, seconds) in parts {
            let percent = 100.0 * seconds / total.max(f64::MIN_POSITIVE);
            writeln!(f, "  {name:<12} {:>10} {percent:>5.1}%", Seconds(seconds).to_string())?;
        }
        if !self.busiest_links.is_empty() {
            writeln!(f, "  busiest links")?;
        }
        for LinkUse { name, bytes, utilization } in &self.busiest_links {
            writeln!(f, "  {bytes:>17} bytes {:>5.1}%  {}", 100.0 * utilization, name.escape_debug())?;
        }
        self.energy.iter().try_for_each(|energy| write!(f, "{energy}"))
    }
}

/// Shows a time in a unit that suits it.
pub struct Seconds(pub f64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            1.0.. => write!(f, "{:.3} s", self.0),
            1e-3.. => write!(f, "{:.3} ms", self.0 * 1e3),
            _ => write!(f, "{:.3} us", self.0 * 1e6),
        }
    }
}
