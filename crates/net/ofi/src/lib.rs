//! Frames over libfabric, for InfiniBand, EFA, Slingshot and Omni-Path.
//!
//! The library is loaded at run time. One reliable datagram endpoint serves all peers: a message is one frame or
//! a batch of them, and a long payload goes from buffer to buffer. This crate never knows what a frame means, nor how
//! processes learn each other's addresses.
//!
//! | Layer | Modules |
//! |---|---|
//! | The [`Fabric`] | `worker`, `batch`, `transfers`, `registrations`, `monitor`, `timeout`, `backoff`, `progress`, `lock` |
//! | The protocol with one peer | `peer`, `address`, `stream`, `wire` |
//! | libfabric | `slots`, `endpoint`, `stdio`, `provider`, `attributes`, `devices`, `library`, `ffi` |

mod address;
mod attributes;
mod backoff;
mod batch;
mod devices;
mod endpoint;
mod ffi;
mod library;
mod lock;
mod monitor;
mod peer;
mod progress;
mod provider;
mod registrations;
mod slots;
mod stdio;
mod stream;
#[cfg(test)]
mod tests;
mod timeout;
mod transfers;
mod wire;
mod worker;

use std::net::IpAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use tutti_sys::signal::keeping_actions;
use tutti_sys::stack::with_room;
use tutti_tcp::PingListener;
use tutti_transport::fabric::{Contact, Fabric, Loss, Member};
use tutti_transport::{
    Access, Completion, Frame, Frames, GetRequest, GetStatus, Header, Limits, Payload, Peer, RemoteKey,
    RemoteMemory, RemoteWindows, WindowSupport,
};

use endpoint::Endpoint;
use library::adjust_defaults;
use progress::ProgressThread;
pub use provider::Place;
use provider::Provider;
use worker::Worker;

/// The fabric hardware that the kernel knows of, by the devices' names.
pub fn devices() -> Vec<String> {
    let all = ["infiniband", "cxi", "gni"].into_iter().flat_map(tutti_sys::socket::active_devices);
    all.filter(|name| !provider::is_emulated(name)).collect()
}

/// Tells why libfabric cannot drive such hardware, as far as opening an endpoint can tell. The job has so many ranks.
pub fn try_hardware(ranks: u32) -> io::Result<()> {
    let open = |provider: Provider| {
        if !provider.is_hardware() {
            let hint = if env::var_os("FI_PROVIDER").is_some() {
                " among those that FI_PROVIDER allows"
            } else {
                ""
            };
            let best = provider.name;
            return Err(io::Error::other(format!(
                "libfabric has no provider for it{hint}, but only such as {best}"
            )));
        }
        Endpoint::open(provider, 1).map(drop)
    };
    adjust_defaults(ranks);
    with_room(|| keeping_actions(|| Provider::choose(Place::default()).and_then(open)))
}

/// Opens an endpoint on the best provider that `FI_PROVIDER` allows. A peer that does not answer for `link_timeout` is
/// lost, unless it is only stopped.
pub fn open(
    member: Member,
    place: Place,
    link_timeout: Duration,
    is_fault_tolerant: bool,
) -> io::Result<Ofi> {
    adjust_defaults(member.ranks);
    let choose = || match Provider::choose(place)? {
        // Its processes share locks, which a dead one would keep.
        provider if is_fault_tolerant && provider.name == "shm" => {
            Err(io::Error::other("libfabric's shm provider cannot survive a death, as --with-ft needs"))
        }
        provider => Ok(provider),
    };
    // libpsm installs signal handlers when it is loaded, and the shm provider with its first endpoint.
    with_room(|| keeping_actions(|| Ofi::on(choose()?, member, place.ip, link_timeout)))
}

/// This process's end of a libfabric network.
pub struct Ofi {
    thread: Arc<ProgressThread>,
    address: Vec<u8>,
    limits: Limits,
    uses_sockets: bool,
    windows: Option<WindowSupport>,
    descriptor: Option<OwnedFd>,
}

impl Ofi {
    fn on(
        provider: Provider,
        member: Member,
        ip: Option<IpAddr>,
        link_timeout: Duration,
    ) -> io::Result<Self> {
        let pings = PingListener::open(ip)?;
        let (worker, descriptor) = Worker::open(member, provider, pings.address.clone(), link_timeout)?;
        let (address, limits) = (worker.address(), worker.limits());
        let &attributes::Attributes { uses_sockets, has_rma, shortest_access, .. } =
            worker.endpoint.attributes();
        let windows = has_rma
            .then(|| WindowSupport { shortest: shortest_access, has_atomics: worker.endpoint.has_atomics() });
        Ok(Self {
            thread: ProgressThread::start(worker, pings)?,
            address,
            limits,
            uses_sockets,
            windows,
            descriptor,
        })
    }

    /// Other threads may still call while the process exits, and then find that nothing happens.
    #[inline]
    fn with<T: Default>(&mut self, act: impl FnOnce(&mut Worker) -> T) -> T {
        // One function of the tcp provider has a frame of 12 KiB.
        // SAFETY: only this value is the lock's owner, and it is borrowed.
        with_room(|| unsafe {
            self.thread.worker.as_owner(|worker| worker.as_mut().map(act).unwrap_or_default())
        })
    }
}

impl Drop for Ofi {
    fn drop(&mut self) {
        self.thread.close();
    }
}

impl Fabric for Ofi {
    fn address(&self) -> &[u8] {
        &self.address
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    fn knows(&mut self, peer: Peer) -> bool {
        self.with(|worker| worker.knows(peer))
    }

    fn introduce(&mut self, peer: Peer, contact: &Contact) -> io::Result<()> {
        self.with(|worker| worker.introduce(peer, contact).err()).map_or(Ok(()), Err)
    }

    fn send(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool {
        self.with(|worker| worker.send(to, header, payload))
    }

    fn polls_the_kernel(&self) -> bool {
        self.uses_sockets
    }

    fn windows(&mut self) -> Option<&mut dyn RemoteWindows> {
        self.windows.is_some().then_some(self)
    }

    fn connect(&mut self, peer: Peer) {
        self.with(|worker| worker.send_hello(peer));
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.descriptor.as_ref().map(AsFd::as_fd)
    }

    fn set_finished(&mut self, finished: bool) {
        self.with(|worker| worker.set_finished(finished));
    }

    fn take_lost(&mut self) -> Vec<(Peer, Loss)> {
        self.with(Worker::take_lost)
    }

    fn recycle(&mut self, peer: Peer) -> bool {
        self.with(|worker| worker.recycle(peer))
    }
}

impl Frames for Ofi {
    fn poll(&mut self, cursor: &mut usize) -> Option<Peer> {
        self.with(|worker| worker.poll(cursor))
    }

    fn peek(&mut self, from: Peer) -> Option<Frame> {
        self.with(|worker| worker.peek(from))
    }

    fn consume(&mut self, from: Peer) {
        self.with(|worker| worker.consume(from));
    }

    fn take_completed(&mut self) -> Option<u32> {
        self.with(|worker| worker.completed.pop_front()).map(|(_, token)| token)
    }

    fn before_sleep(&mut self) -> Duration {
        self.with(Worker::before_sleep)
    }

    fn is_flushed(&mut self) -> bool {
        !self.with(|worker| !worker.is_flushed())
    }

    fn forget(&mut self, peer: Peer) {
        self.with(|worker| worker.forget(peer));
    }

    fn remote_memory(&mut self, _: Peer) -> Option<&mut dyn RemoteMemory> {
        Some(self)
    }
}

impl RemoteMemory for Ofi {
    unsafe fn register(&mut self, to: Peer, bytes: *const u8, len: usize) -> Option<RemoteKey> {
        // SAFETY: passed on from the caller.
        self.with(|worker| unsafe { worker.register(to, bytes, len) })
    }

    fn deregister(&mut self, key: RemoteKey) {
        self.with(|worker| worker.deregister(key));
    }

    unsafe fn get(&mut self, from: Peer, request: GetRequest) -> GetStatus {
        // SAFETY: passed on from the caller.
        self.with(|worker| unsafe { worker.get(from, request) });
        GetStatus::Started
    }
}

impl RemoteWindows for Ofi {
    fn support(&self) -> WindowSupport {
        self.windows.expect("only then is it lent as this")
    }

    unsafe fn register_window(&mut self, bytes: *mut u8, len: usize) -> Option<RemoteKey> {
        // SAFETY: passed on from the caller.
        self.with(|worker| unsafe { worker.register_window(bytes, len) })
    }

    fn deregister_window(&mut self, key: RemoteKey) {
        self.with(|worker| worker.deregister_window(key));
    }

    unsafe fn access(&mut self, peer: Peer, key: RemoteKey, len: usize, access: Access) -> Completion {
        let completion = Completion::default();
        // SAFETY: passed on from the caller.
        self.with(|worker| unsafe { worker.access(peer, key, len, access, completion.clone()) });
        completion
    }
}
