//! How the ranks of a large host divide by its caches, so that no short round has more than a few dozen of them, and
//! long data shrinks before it leaves a cache.

use std::rc::Rc;

use crate::Domains;
use crate::tuning::{MOST_IN_A_ROUND, RANKS_IN_A_DOMAIN};

/// Where a rank runs: any names for the hardware around it, from the largest part to the smallest.
pub type Home = [u32; 3];

/// The ranks of one host, divided into domains. The next level divides this rank's domain, and so on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Levels(pub(crate) Rc<[Rc<Domains>]>);

impl Levels {
    /// The levels for one of a host's ranks. `home` takes a local rank, and must give the same answers on all of them.
    pub fn new(mut local_rank: u32, count: u32, home: impl Fn(u32) -> Home) -> Self {
        let (mut homes, mut levels): (Vec<_>, _) = ((0..count).map(home).collect(), Vec::new());
        while let Some(level) = divide(&homes) {
            homes = level.members(level.of(local_rank)).iter().map(|&rank| homes[rank as usize]).collect();
            local_rank = level.local_rank(local_rank);
            levels.push(level);
        }
        Self(levels.into())
    }
}

/// By the smallest kind of hardware that leaves few enough leaders, or else into subtrees of the reduction tree.
fn divide(homes: &[Home]) -> Option<Rc<Domains>> {
    let is_large = homes.len() > MOST_IN_A_ROUND as usize;
    if !is_large && homes.iter().all(|home| *home == homes[0]) {
        return None;
    }
    let by_hardware = (1..=3).rev().filter_map(|depth| Domains::new(homes.iter().map(|home| &home[..depth])));
    let run =
        homes.len().div_ceil(RANKS_IN_A_DOMAIN as usize).next_power_of_two().max(RANKS_IN_A_DOMAIN as usize);
    let in_runs = is_large.then(|| Domains::new((0..homes.len()).map(|rank| rank / run))).flatten();
    by_hardware.chain(in_runs).find(|level| level.count() <= RANKS_IN_A_DOMAIN.min(homes.len() as u32 / 2))
}
