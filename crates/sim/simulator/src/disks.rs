//! Disks, which the accesses of MPI-IO take time on. The model is SimGrid's: reads share the bandwidth for reading,
//! writes that for writing, and both together the greater of the two.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tutti_error::{Result, ensure};
use tutti_sim_protocol::Notice;
use tutti_transport::simulated::DiskAccess;

use crate::Seconds;
use crate::model::{Event, Model};
use crate::platform::{Disk, Platform, Point};

/// A host, and the number of one of its own disks.
type DiskId = (Point, usize);

/// The disks that a host's ranks can use, each with the folder that it holds.
pub fn mounts(platform: &Platform, host: Point) -> impl Iterator<Item = (&str, DiskId)> {
    let info = platform.host_info(host);
    let own = info
        .disks
        .iter()
        .enumerate()
        .map(move |(number, it)| (it.mount.as_deref().unwrap_or("/"), (host, number)));
    own.chain(info.remote_disk.iter().filter_map(|remote| {
        let host = platform.host(&remote.host)?;
        let number = platform.host_info(host).disks.iter().position(|disk| disk.name == remote.disk)?;
        Some((&*remote.mount, (host, number)))
    }))
}

#[derive(Default)]
pub struct Disks {
    /// Each rank's accesses. The first is under way.
    queues: FxHashMap<u32, VecDeque<DiskAccess>>,
    loads: FxHashMap<DiskId, Load>,
}

/// The accesses that are under way on one disk.
#[derive(Default)]
struct Load {
    /// The reads and the writes, each with its rank and the bytes that were left at the time `since`.
    accesses: [Vec<(u32, f64)>; 2],
    since: f64,
    /// Tells a stale event.
    changes: u64,
}

/// The next end of an access on a disk, unless its load has changed since.
pub struct DiskEvent(DiskId, u64);

impl Load {
    /// The max-min fair rates of a read and of a write.
    fn rates(&self, disk: &Disk) -> [f64; 2] {
        let ([reads, writes], both) = (
            self.accesses.each_ref().map(|it| it.len() as f64),
            disk.read_bandwidth.max(disk.write_bandwidth),
        );
        let rate = |own: f64, count: f64, other: f64| {
            (own / count).min((both / (reads + writes)).max((both - other) / count))
        };
        [
            rate(disk.read_bandwidth, reads, disk.write_bandwidth),
            rate(disk.write_bandwidth, writes, disk.read_bandwidth),
        ]
    }

    /// Brings it up to the present, before a change, and gives the ranks whose accesses have ended.
    fn advance(&mut self, disk: &Disk, now: f64) -> Vec<u32> {
        let (rates, since, mut ended) = (self.rates(disk), self.since, Vec::new());
        for (accesses, rate) in self.accesses.iter_mut().zip(rates) {
            ended.extend(accesses.extract_if(.., |(_, left)| since + *left / rate <= now).map(|it| it.0));
            accesses.iter_mut().for_each(|(_, left)| *left = (*left - rate * (now - since)).max(0.0));
        }
        (self.since, self.changes) = (now, self.changes + 1);
        ended
    }

    fn next_end(&self, disk: &Disk) -> Option<f64> {
        let kinds = self.accesses.iter().zip(self.rates(disk));
        kinds
            .flat_map(|(all, rate)| all.iter().map(move |(_, left)| self.since + left / rate))
            .reduce(f64::min)
    }
}

impl Model<'_> {
    pub fn access_disk(&mut self, rank: u32, access: DiskAccess) -> Result {
        let queue = self.disks.queues.entry(rank).or_default();
        queue.push_back(access);
        if queue.len() == 1 { self.start_access(rank) } else { Ok(()) }
    }

    /// A rank's access that is under way, its disk, and whether that is another host's.
    fn current_access(&self, rank: u32) -> (DiskAccess, DiskId, bool) {
        let (access, host) = (self.disks.queues[&rank][0], self.placement.host(rank));
        let (_, disk) =
            mounts(self.platform, host).nth(access.disk as usize).expect("the rank was told of it");
        (access, disk, disk.0 != host)
    }

    /// With another host's disk, the bytes cross the network before they are written or after they have been read.
    fn start_access(&mut self, rank: u32) -> Result {
        self.count_transfer([rank; 2], 1);
        match self.current_access(rank) {
            (DiskAccess { is_write: true, len, .. }, (owner, _), true) => {
                self.move_file_data(rank, self.placement.host(rank), owner, len)
            }
            _ => self.load_disk(rank),
        }
    }

    /// The bytes of a rank's access have crossed the network.
    pub fn disk_arrival(&mut self, rank: u32) -> Result {
        if self.current_access(rank).0.is_write { self.load_disk(rank) } else { self.end_access(rank) }
    }

    fn load_disk(&mut self, rank: u32) -> Result {
        let (access, disk @ (owner, _), _) = self.current_access(rank);
        let (name, time) = (self.platform.name(owner), Seconds(self.now));
        ensure!(
            self.platform.host_info(owner).state_profile.as_ref().is_none_or(|it| it.is_on(self.now)),
            Other,
            "rank {rank} needs a disk of host {name}, which is off at {time} of simulated time"
        );
        self.change_load(disk, |load| {
            load.accesses[usize::from(access.is_write)].push((rank, access.len as f64))
        })
    }

    pub fn on_disk_event(&mut self, DiskEvent(disk, changes): DiskEvent) -> Result {
        if self.disks.loads[&disk].changes == changes { self.change_load(disk, |_| {}) } else { Ok(()) }
    }

    fn change_load(&mut self, id: DiskId, change: impl FnOnce(&mut Load)) -> Result {
        let (disk, load) =
            (&self.platform.host_info(id.0).disks[id.1], self.disks.loads.entry(id).or_default());
        let ended = load.advance(disk, self.now);
        change(load);
        if let Some(time) = load.next_end(disk) {
            self.events.add(time, (0, Event::Disk(DiskEvent(id, load.changes))));
        }
        ended.into_iter().try_for_each(|rank| match self.current_access(rank) {
            _ if self.is_dead(rank) => Ok(()),
            (DiskAccess { is_write: false, len, .. }, _, true) => {
                self.move_file_data(rank, id.0, self.placement.host(rank), len)
            }
            _ => self.end_access(rank),
        })
    }

    fn end_access(&mut self, rank: u32) -> Result {
        self.count_transfer([rank; 2], -1);
        self.ranks[rank as usize].notices.push(Notice::DiskAccessed);
        self.wake(rank);
        let queue = self.disks.queues.entry(rank).or_default();
        queue.pop_front();
        if queue.is_empty() { Ok(()) } else { self.start_access(rank) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_those_of_raising_all_evenly_until_each_meets_a_limit() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (limits, counts) =
                ([(); 2].map(|()| f64::from(random.u32(1..9))), [(); 2].map(|()| random.usize(1..6)));
            let disk = Disk {
                name: String::new(),
                read_bandwidth: limits[0],
                write_bandwidth: limits[1],
                mount: None,
            };
            let load = Load { accesses: counts.map(|count| vec![(0, 1.0); count]), ..Load::default() };
            let at_level = |level: f64| [0, 1].map(|kind| level.min(limits[kind] / counts[kind] as f64));
            let fits = |rates: &[f64; 2]| {
                rates[0] * counts[0] as f64 + rates[1] * counts[1] as f64 <= limits[0].max(limits[1])
            };
            let expected =
                (0..9000).map(|step| at_level(f64::from(step) / 1000.0)).take_while(fits).last().unwrap();
            assert!(
                load.rates(&disk).iter().zip(expected).all(|(a, b)| (a - b).abs() < 2e-3),
                "{limits:?} {counts:?}"
            );
        }
    }
}
