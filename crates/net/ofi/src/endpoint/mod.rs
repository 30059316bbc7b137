//! A reliable datagram endpoint with its queue and address vector. Every call through a table is made in this module.

mod operations;

use std::ffi::c_int;
use std::mem::{self, MaybeUninit};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::{io, ptr};

pub use operations::ATOMIC_RESULT;
use tutti_transport::Secret;
use tutti_transport::fabric::MAX_ADDRESS;

use crate::address;
use crate::attributes::Attributes;
use crate::ffi::*;
use crate::library::Library;
use crate::provider::Provider;

/// How many completions are read at once.
pub const BATCH: usize = 16;

/// The longest name of an endpoint, which is that of `ucx`.
const LONGEST_NAME: usize = 1024;

/// An object of libfabric's, which starts with a `fid`.
struct Object<T>(*mut T);

impl<T> Object<T> {
    fn open(library: &Library, call: &str, open: impl FnOnce(*mut *mut T) -> c_int) -> io::Result<Self> {
        let mut object = ptr::null_mut();
        library.check(call, open(&mut object))?;
        Ok(Self(object))
    }

    fn fid(&self) -> *mut fid {
        self.0.cast()
    }

    fn bind<U>(&self, other: &Object<U>, flags: u64) -> c_int {
        // SAFETY: both are open.
        unsafe { ((*(*self.fid()).ops).bind)(self.fid(), other.fid(), flags) }
    }

    fn enable(&self) -> c_int {
        // SAFETY: it is open, and this command has no argument.
        unsafe { ((*(*self.fid()).ops).control)(self.fid(), FI_ENABLE, ptr::null_mut()) }
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        // SAFETY: it is open, and is not used again.
        unsafe { ((*(*self.fid()).ops).close)(self.fid()) };
    }
}

/// Registered memory. It must be dropped before its endpoint.
pub struct Region(Object<fid_mr>);

impl Region {
    /// What a peer's read must give.
    pub fn key(&self) -> u64 {
        // SAFETY: it is open.
        unsafe { (*self.0.0).key }
    }

    /// What a local operation must give for memory that may be registered.
    pub fn descriptor(region: Option<&Self>) -> Opaque {
        // SAFETY: it is open.
        region.map_or(ptr::null_mut(), |region| unsafe { (*region.0.0).mem_desc })
    }
}

/// An entry of the address vector.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Destination(u64);

/// The local side of an operation.
#[derive(Clone, Copy)]
pub struct Local {
    pub bytes: *mut u8,
    pub descriptor: Opaque,
    /// An `fi_context2`, which names the operation in its completion.
    pub context: Opaque,
}

/// What the completion queue holds.
pub enum Completions<'a> {
    Done(&'a [fi_cq_msg_entry]),
    /// The context of an operation that has failed. An injected message has none.
    Failed(Opaque, io::Error),
}

/// The fields are closed in this order.
pub struct Endpoint {
    endpoint: Object<fid_ep>,
    /// The regions of buffers that posted operations may use until the endpoint is closed.
    lasting: Vec<Region>,
    queue: Object<fid_cq>,
    /// EFA aborts if it has nowhere to report that a peer is out of reach. That peer's silence tells the same.
    _events: Option<Object<fid_eq>>,
    vector: Object<fid_av>,
    domain: Object<fid_domain>,
    fabric: Object<fid_fabric>,
    provider: Provider,
    can_wait: bool,
    /// The provider's name, a zero, and the endpoint's name without the zeros at its end.
    address: Vec<u8>,
    /// The most bytes in the name of an endpoint of this provider.
    name_len: usize,
    /// Keys and tags are this secret's signatures of a count.
    keys: (Secret, u64),
}

impl Endpoint {
    /// Opens one for so many operations in flight, with the descriptor to sleep on if the provider has one.
    pub fn open(provider: Provider, operations: usize) -> io::Result<(Self, Option<OwnedFd>)> {
        let (library, info, none) = (provider.library, provider.info, ptr::null_mut());
        // SAFETY: each call is given open objects and the entry that they came from. Zeros ask for defaults.
        unsafe {
            let fabric =
                Object::open(library, "fi_fabric", |new| (library.fabric)((*info).fabric_attr, new, none))?;
            let domain = Object::open(library, "fi_domain", |new| {
                ((*(*fabric.0).ops).domain)(fabric.0, info, new, none)
            })?;
            let calls = &*(*domain.0).ops;

            let mut attr = fi_av_attr { r#type: (*(*info).domain_attr).av_type, ..mem::zeroed() };
            let vector =
                Object::open(library, "fi_av_open", |new| (calls.av_open)(domain.0, &mut attr, new, none))?;

            let open_queue = |wait_obj| {
                // Not every provider can tell an overrun, and injected messages that fail need room too.
                let mut attr =
                    fi_cq_attr { size: 2 * operations, format: FI_CQ_FORMAT_MSG, wait_obj, ..mem::zeroed() };
                Object::open(library, "fi_cq_open", |new| (calls.cq_open)(domain.0, &mut attr, new, none))
            };
            let queue = open_queue(FI_WAIT_FD).or_else(|_| open_queue(FI_WAIT_NONE))?;

            let endpoint =
                Object::open(library, "fi_endpoint", |new| (calls.endpoint)(domain.0, info, new, none))?;
            library.check("fi_ep_bind", endpoint.bind(&vector, 0))?;
            library.check("fi_ep_bind", endpoint.bind(&queue, FI_SEND | FI_RECV))?;
            let mut attr = fi_eq_attr { wait_obj: FI_WAIT_NONE, ..mem::zeroed() };
            let events = Object::open(library, "fi_eq_open", |new| {
                ((*(*fabric.0).ops).eq_open)(fabric.0, &mut attr, new, none)
            });
            let _events = events.ok().filter(|events| endpoint.bind(events, 0) == 0);
            library.check("fi_enable", endpoint.enable())?;

            let (mut name, mut len) = ([0; LONGEST_NAME], LONGEST_NAME);
            library.check(
                "fi_getname",
                ((*(*endpoint.0).cm).getname)(endpoint.fid(), name.as_mut_ptr(), &mut len),
            )?;
            let end = name[..len].iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            let address = [provider.name.as_bytes(), &[0], &name[..end]].concat();
            assert!(address.len() + address::PING_LEN <= MAX_ADDRESS, "an address has room for any name");
            let name_len = if provider.attributes.has_text_names { LONGEST_NAME - 1 } else { len };

            let mut number: c_int = -1;
            let code = ((*(*queue.fid()).ops).control)(queue.fid(), FI_GETWAIT, (&raw mut number).cast());
            let can_wait = code == 0 && number >= 0;
            let descriptor =
                can_wait.then(|| BorrowedFd::borrow_raw(number).try_clone_to_owned()).transpose()?;

            let (lasting, keys) = (Vec::new(), (Secret::random(), 0));
            let opened = Self {
                endpoint,
                lasting,
                queue,
                _events,
                vector,
                domain,
                fabric,
                provider,
                can_wait,
                address,
                name_len,
                keys,
            };
            Ok((opened, descriptor))
        }
    }

    #[inline]
    pub fn attributes(&self) -> &Attributes {
        &self.provider.attributes
    }

    pub fn address(&self) -> &[u8] {
        &self.address
    }

    /// The name of the endpoint at an address, if this one can reach it.
    pub fn name_in<'a>(&self, address: &'a [u8]) -> io::Result<&'a [u8]> {
        let ours = &self.provider.name;
        let Some(name) = address.strip_prefix(&self.address[..=ours.len()]) else {
            let theirs = address.split(|&byte| byte == 0).next().unwrap_or_default().escape_ascii();
            return Err(io::Error::other(format!(
                "it uses libfabric's provider {theirs}, and this process {ours}; give both the same FI_PROVIDER"
            )));
        };
        if name.len() <= self.name_len {
            return Ok(name);
        }
        let (theirs, most) = (name.len(), self.name_len);
        Err(io::Error::other(format!(
            "its address for {ours} has {theirs} bytes, but must have at most {most}"
        )))
    }

    pub fn insert(&mut self, address: &[u8]) -> io::Result<Destination> {
        let name = self.name_in(address)?;
        // The provider is not told the length, so it is given room, alignment and final zeros.
        let (mut padded, mut entry) = ([0u64; LONGEST_NAME / 8], FI_ADDR_UNSPEC);
        zerocopy::IntoBytes::as_mut_bytes(&mut padded[..])[..name.len()].copy_from_slice(name);
        let vector = self.vector.0;
        // SAFETY: there is one name, and room for one entry.
        let count = unsafe {
            ((*(*vector).ops).insert)(vector, padded.as_ptr().cast(), 1, &mut entry, 0, ptr::null_mut())
        };
        match count {
            1 => Ok(Destination(entry)),
            0 => Err(io::Error::other("libfabric's fi_av_insert refused its address")),
            code => Err(self.provider.library.error("fi_av_insert", code)),
        }
    }

    /// Frees the entry of a peer that has gone, if the provider can do that safely.
    pub fn remove(&mut self, Destination(mut entry): Destination) {
        if self.attributes().removes_addresses {
            // SAFETY: the vector is open, and no send to the entry awaits a completion. A failure only leaves it there.
            unsafe { ((*(*self.vector.0).ops).remove)(self.vector.0, &mut entry, 1, 0) };
        }
    }

    /// A number that a stranger cannot guess.
    pub fn draw(&mut self) -> u64 {
        self.keys.1 += 1;
        self.keys.0.sign(&[self.keys.1])[0]
    }

    /// # Safety
    /// The bytes, at least one, stay mapped while the region lives.
    pub unsafe fn register(&mut self, bytes: *const u8, len: usize, access: u64) -> io::Result<Region> {
        let (library, domain) = (self.provider.library, self.domain.0);
        let mut attempt = |new| {
            let key = self.draw() & self.provider.attributes.key_mask;
            // SAFETY: passed on from the caller. A provider that chooses keys ignores this one.
            unsafe {
                ((*(*domain).mr).reg)(domain.cast(), bytes, len, access, 0, key, 0, new, ptr::null_mut())
            }
        };
        // A short key may be taken.
        let region = Object::open(library, "fi_mr_reg", |new| {
            (0..8).map(|_| attempt(new)).find(|&code| code != -FI_ENOKEY).unwrap_or(-FI_ENOKEY)
        })?;
        if self.attributes().binds_regions {
            library.check("fi_mr_bind", region.bind(&self.endpoint, 0))?;
            library.check("fi_mr_enable", region.enable())?;
        }
        Ok(Region(region))
    }

    /// Registers bytes that no peer names, if the provider demands it.
    ///
    /// # Safety
    /// As for [`Self::register`].
    pub unsafe fn register_local(
        &mut self,
        bytes: *mut u8,
        len: usize,
        access: u64,
    ) -> io::Result<Option<Region>> {
        #[cfg(test)]
        if self.attributes().refuses_buffers && access & FI_SEND == 0 {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        // SAFETY: passed on from the caller.
        self.attributes().registers_local.then(|| unsafe { self.register(bytes, len, access) }).transpose()
    }

    /// Keeps a region for as long as the endpoint.
    pub fn keep(&mut self, region: Option<Region>) {
        self.lasting.extend(region);
    }

    /// Makes progress, and takes what has completed. An error means that the queue itself is broken.
    #[inline]
    pub fn completions<'a>(
        &mut self,
        room: &'a mut [MaybeUninit<fi_cq_msg_entry>; BATCH],
    ) -> io::Result<Completions<'a>> {
        let (queue, library, entries) = (self.queue.0, self.provider.library, room.as_mut_ptr().cast());
        // SAFETY: the queue has this format, and writes as many entries as it says.
        unsafe {
            let count = ((*(*queue).ops).read)(queue, entries, BATCH);
            match -(count as c_int) {
                ..=0 => Ok(Completions::Done(std::slice::from_raw_parts(entries, count as usize))),
                FI_EAGAIN | FI_EINTR => Ok(Completions::Done(&[])),
                FI_EAVAIL => {
                    // The second is room for providers that write a later version's entry unasked.
                    let mut failure: [fi_cq_err_entry; 2] = mem::zeroed();
                    Ok(match ((*(*queue).ops).readerr)(queue, failure.as_mut_ptr(), 0) {
                        1 => Completions::Failed(
                            failure[0].op_context,
                            library.error("transfer", failure[0].err),
                        ),
                        _ => Completions::Done(&[]),
                    })
                }
                code => Err(library.error("fi_cq_read", code)),
            }
        }
    }

    /// Whether the descriptor will tell of whatever happens from now on, or `None` if there is none to trust.
    pub fn try_wait(&mut self) -> Option<bool> {
        let (fabric, mut queue) = (self.fabric.0, self.queue.fid());
        // SAFETY: the queue is this fabric's, and has a wait object.
        let code = self.can_wait.then(|| unsafe { ((*(*fabric).ops).trywait)(fabric, &mut queue, 1) })?;
        self.taken("fi_trywait", code as isize).ok()
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        // An endpoint does not close while a region is bound to it.
        if self.attributes().binds_regions {
            self.lasting.clear();
        }
    }
}
