//! A waiting rank's answer in each round: whether anything has changed, and what may yet wake it.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use tutti_bootstrap::flusher;
use tutti_deadlock::{Exemption, Summary, weight};
use tutti_engine::Engine;
use tutti_settings::OnDeadlock;
use tutti_sys::process::{self, Status};
use tutti_sys::thread;
use tutti_transport::{Peer, ProcessId};

use super::Waiter;
use crate::{Process, lock};

/// The program's threads that do not wait in MPI.
#[derive(Clone, Copy)]
pub struct Threads {
    /// How many of them may call MPI.
    pub free: u32,
    /// Whether there are any. Each may open a session of its own.
    pub has_others: bool,
}

impl Process {
    /// Below `MPI_THREAD_MULTIPLE` no thread may call MPI while another is `waiting`, unless the program has shown
    /// that it does not hold to that.
    pub(super) fn threads(&self, waiting: usize) -> Threads {
        // One of the library's threads that starts or ends meanwhile counts as the program's.
        let count_own = || thread::count() + u32::from(flusher::is_running());
        let own = count_own();
        let all = Status::own().field("Threads:").and_then(|count| count.parse::<u32>().ok());
        let others = all.map_or(1, |all| all.saturating_sub(own.min(count_own()) + waiting as u32));
        let may_call = self.deadlock.has_granted_threads.get() || lock::is_shared() && !self.is_simulated;
        Threads { free: if may_call { others } else { 0 }, has_others: others > 0 }
    }

    /// A process as all others know it: by its job's name and its rank there.
    pub(super) fn name_of(&self, peer: Peer) -> (u64, u32) {
        let ProcessId { job, rank } = self.engine().transport().identify(peer);
        (job.0, rank)
    }

    pub(super) fn summary(&self, round: Option<u64>, waiters: &[Waiter], threads: Threads) -> Summary {
        let deadlock = &self.deadlock;
        let exemptions = [
            (waiters.iter().any(|waiter| waiter.only_polls), Exemption::Polling),
            (threads.free > 0, Exemption::Threads),
            (deadlock.generalized.get() > 0, Exemption::GeneralizedRequest),
            (process::has_timer(threads.has_others), Exemption::Timer),
            (process::is_traced(), Exemption::Debugger),
            (self.settings.deadlock == OnDeadlock::Warn, Exemption::Setting),
        ];
        let waits: Vec<_> = waiters.iter().map(|waiter| (waiter.thread, waiter.since)).collect();
        let activity: u64 = self.engines(|engine| engine.activity()).sum();
        let state = FxBuildHasher.hash_one((waits, deadlock.local_events.get(), activity));
        let may_progress = self.settings.deadlock == OnDeadlock::Off
            || deadlock.outside.get() > 0
            || self.any_engine(Engine::is_moving);
        let partners = self.engine().partners(Peer(self.size));
        let mut partners: Vec<u64> = partners.into_iter().map(|peer| self.name_of(peer).0).collect();
        partners.dedup();
        let exemption = exemptions.into_iter().find_map(|(holds, exemption)| holds.then_some(exemption));
        Summary {
            round,
            job: self.name_of(self.me()).0,
            state,
            may_progress,
            exemption,
            has_threads: threads.has_others,
            awaits_session: waiters.iter().any(|waiter| waiter.awaits_session),
            partners,
            balances: self.balances(),
        }
    }

    fn balances(&self) -> Vec<(u64, u64)> {
        let mut frames: Vec<_> =
            self.engines(|engine| Vec::from_iter(engine.transport().fabric_frames())).flatten().collect();
        frames.sort_unstable();
        let (me, mut balances) = (self.name_of(self.me()), Vec::<(u64, u64)>::new());
        for (peer, [sent, received]) in frames {
            let peer = self.name_of(peer);
            let balance =
                sent.wrapping_mul(weight(me, peer)).wrapping_sub(received.wrapping_mul(weight(peer, me)));
            match balances.last_mut() {
                Some((job, sum)) if *job == peer.0 => *sum = sum.wrapping_add(balance),
                _ => balances.push((peer.0, balance)),
            }
        }
        balances
    }
}
