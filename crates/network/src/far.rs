//! The peers that are reached through the fabric.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tutti_bootstrap::{Job, abort};
use tutti_error::{Result, error};
use tutti_settings::{FabricKind, Settings};
use tutti_transport::fabric::{Contact, Fabric, Loss, Member};
use tutti_transport::shm::OwnBell;
use tutti_transport::{Doorbell, End, Exposure, Header, Payload, Peer, Policy, ProcessId};

use crate::choice;

/// Under this key each rank publishes its fabric's address, and the name of its host.
const ADDRESS_KEY: &str = "tutti-address";

/// A look at the fabric costs as much as ten at shared memory. So once it has been quiet for so many, a process
/// with neighbours looks only now and then.
const QUIET: u32 = 32;
const NOW_AND_THEN: u32 = 4;

/// What it takes to open the fabric, which a job on one host does only if it meets a job elsewhere.
#[derive(Clone)]
pub struct Kit {
    pub me: Member,
    pub job: Rc<RefCell<Job>>,
    pub settings: Settings,
}

impl Kit {
    pub fn is_forced(&self) -> bool {
        self.settings.transport.is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Near,
    Open,
    /// It has finished and exited, or has been forgotten.
    Left,
    /// It has died.
    Gone,
}

pub struct Far {
    pub fabric: Box<dyn Fabric>,
    pub kind: FabricKind,
    kit: Kit,
    bell: OwnBell,
    routes: Vec<Route>,
    has_neighbors: bool,
    /// The rounds since the fabric was last used.
    quiet: u32,
}

impl Far {
    /// Opens the fabric, as the way to those ranks of this job that are far.
    pub fn open(kit: Kit, kind: FabricKind, bell: OwnBell, is_far: impl Fn(Peer) -> bool) -> Result<Self> {
        let fabric = choice::open(kind, kit.me, &kit.settings)?;
        if let Some(descriptor) = fabric.descriptor() {
            bell.watch(descriptor).map_err(|cause| error!(Other, "cannot wait for the network: {cause}"))?;
        }
        let route =
            |rank| if rank != kit.me.id.rank && is_far(Peer(rank)) { Route::Open } else { Route::Near };
        let routes: Vec<Route> = (0..kit.me.ranks).map(route).collect();
        let has_neighbors = routes.iter().filter(|&&route| route == Route::Near).count() > 1;
        Ok(Self { fabric, kind, kit, bell, routes, has_neighbors, quiet: 0 })
    }

    /// Lets the job's other ranks find this one, after the next fence.
    pub fn publish(&self) -> Result {
        let entry = format!("{} {}", hex::encode(self.fabric.address()), tutti_bootstrap::host());
        self.kit.job.borrow_mut().put(ADDRESS_KEY, &entry)
    }

    /// The address and the host's name of a rank of this job.
    fn look_up(&self, rank: u32) -> Result<(Vec<u8>, String)> {
        let entry = self.kit.job.borrow_mut().get(rank, ADDRESS_KEY)?;
        let entry = entry.as_deref().and_then(|entry| entry.split_once(' '));
        let entry = entry.and_then(|(address, host)| Some((hex::decode(address).ok()?, host.into())));
        entry.ok_or_else(|| error!(Other, "the launcher has no address for it"))
    }

    /// Makes the fabric the way to a peer.
    pub fn introduce(&mut self, peer: Peer, contact: &Contact) -> Result {
        self.fabric.introduce(peer, contact).map_err(|cause| error!(Other, "{cause}"))?;
        self.routes.resize(self.routes.len().max(peer.0 as usize + 1), Route::Near);
        self.routes[peer.0 as usize] = Route::Open;
        Ok(())
    }

    /// Finds a rank of this job on first use, if the fabric needs that. Returns whether it did.
    #[cold]
    fn find(&mut self, peer: Peer) -> bool {
        if self.routes[peer.0 as usize] != Route::Open || self.fabric.knows(peer) {
            return false;
        }
        let Member { id: ProcessId { job, .. }, secret, .. } = self.kit.me;
        let id = ProcessId { job, rank: peer.0 };
        let found = self
            .look_up(peer.0)
            .and_then(|(address, _)| self.introduce(peer, &Contact { id, secret, address }));
        found.unwrap_or_else(|cause| self.give_up(peer, &cause.to_string()));
        true
    }

    /// A job cannot go on without one of its ranks.
    fn give_up(&self, Peer(rank): Peer, cause: &str) -> ! {
        let host = self.look_up(rank).map_or_else(|_| String::new(), |(_, host)| format!(" on {host}"));
        abort(1, &format!("cannot reach rank {rank}{host} by {}: {cause}", self.kind))
    }

    #[inline]
    pub fn reaches(&self, peer: Peer) -> bool {
        self.routes.get(peer.0 as usize).is_some_and(|&route| route != Route::Near)
    }

    /// What is sent to a peer that has ended is dropped.
    #[inline(never)]
    pub fn send(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool {
        self.quiet = 0;
        self.routes[to.0 as usize] != Route::Open
            || self.fabric.send(to, header, payload)
            || self.find(to) && self.fabric.send(to, header, payload)
    }

    #[inline(never)]
    pub fn poll(&mut self, cursor: &mut usize, policy: &Policy) -> Option<Peer> {
        if *cursor == 0 && self.has_neighbors && policy.spins > 0 {
            self.quiet = if self.quiet < QUIET + NOW_AND_THEN { self.quiet + 1 } else { QUIET + 1 };
            if self.quiet > QUIET + 1 {
                return None;
            }
        }
        self.fabric.poll(cursor)
    }

    #[inline(never)]
    pub fn consume(&mut self, from: Peer) {
        self.fabric.consume(from);
        self.note_arrival();
    }

    /// # Safety
    /// As for [`Fabric::fetch`].
    pub unsafe fn fetch(&mut self, from: Peer, what: Exposure, into: *mut u8, len: usize, token: u32) {
        self.find(from);
        self.quiet = 0;
        // SAFETY: passed on from the caller.
        unsafe { self.fabric.fetch(from, what, into, len, token) }
    }

    pub fn take_fetched(&mut self) -> Option<u32> {
        self.fabric.take_fetched().inspect(|_| self.note_arrival())
    }

    /// What one thread takes from the fabric may be what another sleeps for, and would now never see.
    fn note_arrival(&mut self) {
        self.quiet = 0;
        self.bell.ring();
    }

    pub fn before_sleep(&mut self) -> Duration {
        self.quiet = 0;
        self.fabric.before_sleep()
    }

    pub fn has_left(&self, peer: Peer) -> bool {
        self.routes[peer.0 as usize] == Route::Left
    }

    /// When a rank of this job dies, the launcher ends the job, and can best say why.
    pub fn take_ended(&mut self) -> Vec<(Peer, End)> {
        let mut ended = Vec::new();
        for (peer, loss) in self.fabric.take_lost() {
            let (route, end) =
                if loss == Loss::Left { (Route::Left, End::Clean) } else { (Route::Gone, End::Aborted) };
            match loss {
                _ if peer.0 >= self.kit.me.ranks => ended.push((peer, end)),
                Loss::Unreachable(cause) => self.give_up(peer, &cause),
                Loss::Left | Loss::Died => {}
            }
            self.routes[peer.0 as usize] = route;
        }
        ended
    }

    pub fn forget(&mut self, peer: Peer) {
        self.fabric.forget(peer);
        self.routes[peer.0 as usize] = Route::Left;
    }
}
