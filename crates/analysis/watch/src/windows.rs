//! This rank's memory in windows, which it may touch only where no other rank does.

use std::collections::VecDeque;
use std::ops::Range;

use tutti_journal::routine::Row;
use tutti_journal::{Exposure, Fault, Handle, Loss, Record};
use tutti_site::Site;
use tutti_sys::memory::heap::Heap;
use tutti_sys::watchpoint::{Trigger, Watchpoint};

use crate::lifetime::Lifetime;
use crate::sampling::{self, Visits};
use crate::{Observed, SetWatchpoint, instruction};

/// How many windows and attached regions are watched. A further one displaces the one that was used longest ago.
const MAX_REGIONS: usize = 64;

/// How many displacements of this rank's own accesses are remembered for each.
const MAX_DISPLACEMENTS: usize = 8;

struct Region {
    exposure: Exposure,
    /// Where this rank has last accessed others, the newest first. In most programs they do the same to it.
    displacements: VecDeque<u64>,
    /// Present while the program, which has provided the memory, must keep it.
    lifetime: Option<Lifetime>,
    checks: Visits,
}

/// The one that was used last comes first.
#[derive(Default)]
pub struct Windows(VecDeque<Region>);

/// A byte of a window during one interval.
pub struct WatchedByte {
    window: Handle,
    displacement: u64,
    stores: Watchpoint,
    accesses: Watchpoint,
}

impl Windows {
    pub fn note(&mut self, record: &Record, heap: &mut Heap) {
        match record {
            Record::Exposed(exposure) => {
                let is_lent = exposure.at.routine.row() == Row::WinCreate;
                let Range { start, end } = exposure.memory;
                let lifetime = is_lent.then(|| Lifetime::of(start as usize..end as usize, heap));
                let (displacements, checks) = Default::default();
                self.0.truncate(MAX_REGIONS - 1);
                self.0.push_front(Region { exposure: exposure.clone(), displacements, lifetime, checks });
            }
            Record::Detached(window, address) => {
                self.0.retain(|it| (it.exposure.window, it.exposure.memory.start) != (*window, *address))
            }
            Record::Freed(window) => self.0.retain(|it| it.exposure.window != *window),
            Record::Sync(_, window, _) => _ = self.bring_forward(*window),
            Record::Access(access) => {
                if let Some(region) = self.bring_forward(access.window) {
                    region.note_access(access.target.address);
                }
            }
            Record::Finished => self.0.clear(),
            _ => {}
        }
    }

    fn bring_forward(&mut self, window: Handle) -> Option<&mut Region> {
        let region = self.0.remove(self.0.iter().position(|it| it.exposure.window == window)?)?;
        Some(self.0.push_front_mut(region))
    }

    /// The few that were used last.
    pub fn recent(&self) -> impl Iterator<Item = &Exposure> {
        self.0.iter().take(4).map(|it| &it.exposure)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn note_free_mem(&mut self, base: u64) {
        let in_block = self.0.iter_mut().filter(|it| it.exposure.memory.start == base);
        in_block.filter_map(|it| it.lifetime.as_mut()).for_each(|it| *it = Lifetime::Ended(Loss::Freed));
    }

    pub fn check_memory(&mut self, window: Handle, is_last_call: bool, heap: &mut Heap) -> Option<Fault> {
        let region = self.0.iter_mut().find(|it| it.exposure.window == window)?;
        (is_last_call || region.checks.next_round().is_some()).then_some(())?;
        let (made, loss) = (region.exposure.at, region.lifetime.as_ref()?.loss(heap)?);
        // Whatever has the memory now is not the window's.
        self.0.retain(|it| it.exposure.window != window);
        Some(Fault::Gone { made, loss })
    }

    pub fn watch(&self, round: usize, slots: usize, set: SetWatchpoint) -> Vec<WatchedByte> {
        let mut chosen = Vec::from_iter(
            sampling::deal(round, slots, self.0.len()).map(|(index, nth)| (index, self.0[index].choose(nth))),
        );
        chosen.dedup();
        let watch = |(index, address): (usize, u64)| {
            let Exposure { window, base, .. } = self.0[index].exposure;
            let (stores, accesses) = (set(address, Trigger::Store)?, set(address, Trigger::LoadOrStore)?);
            Some(WatchedByte { window, displacement: address - base, stores, accesses })
        };
        chosen.into_iter().filter_map(watch).collect()
    }
}

impl Region {
    fn note_access(&mut self, displacement: u64) {
        let Exposure { memory, base, .. } = &self.exposure;
        if memory.contains(&base.wrapping_add(displacement)) && !self.displacements.contains(&displacement) {
            self.displacements.truncate(MAX_DISPLACEMENTS - 1);
            self.displacements.push_front(displacement);
        }
    }

    /// The address of the nth byte to watch. Every other one is where others are likely to access it.
    fn choose(&self, nth: usize) -> u64 {
        let Exposure { memory: Range { start, end }, base, .. } = self.exposure;
        match (nth / 2).checked_rem(self.displacements.len()) {
            Some(index) if nth.is_multiple_of(2) => base + self.displacements[index],
            Some(_) => start + sampling::offset(nth / 2, end - start),
            None if nth.is_multiple_of(2) => start + sampling::offset(nth / 2 % 2, end - start),
            None => start + sampling::offset(nth / 2 + 1, end - start),
        }
    }
}

impl WatchedByte {
    pub fn end(self) -> impl Iterator<Item = (Option<Site>, Observed)> {
        let Self { window, displacement, stores, accesses } = self;
        let (stores, mut loads) = (stores.into_hits(), accesses.into_hits());
        loads.retain(|hit| !stores.contains(hit));
        let hits = loads.into_iter().map(|hit| (hit, false)).chain(stores.into_iter().map(|hit| (hit, true)));
        hits.filter_map(move |(hit, is_store)| {
            Some((
                Some(instruction::site(hit, is_store)?),
                Observed::Window { window, displacement, is_store },
            ))
        })
    }
}
