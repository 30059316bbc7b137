//! Copies from buffer to buffer, with no frames between: the kernel's on one host, and a fabric's reads.

use crate::Peer;

/// How a peer names a registered region. Only the transport knows what the words mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemoteKey(pub [u64; 2]);

impl RemoteKey {
    /// The same region without its first bytes. The first word of a key is an address or an offset.
    pub fn skip(self, bytes: usize) -> Self {
        Self([self.0[0] + bytes as u64, self.0[1]])
    }
}

/// A copy of the start of a peer's region.
#[derive(Clone, Copy)]
pub struct GetRequest {
    /// The region.
    pub key: RemoteKey,
    /// Where the bytes go.
    pub into: *mut u8,
    /// How many they are: at least one.
    pub len: usize,
    /// What [`take_completed`](crate::Frames::take_completed) is to give for it.
    pub token: u32,
    /// Whether the peer should put a share of the bytes, if it happens to be making progress.
    pub wants_help: bool,
}

/// How far a get has come when the call returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GetStatus {
    /// All bytes are there.
    Done,
    /// Its token tells when they are.
    Started,
    /// Some may be missing, and frames must carry them.
    Refused,
}

/// The means to read the regions of a process on this host, which any thread can use without the transport.
#[derive(Clone, Copy)]
pub enum Reader {
    /// It is this process.
    Own,
    /// The kernel copies from the process with this id.
    Kernel(u32),
}

impl Reader {
    /// Copies the start of a region. Returns whether all bytes have come.
    ///
    /// # Safety
    /// The region is registered and that long, and the buffer has room for the bytes.
    pub unsafe fn read(self, RemoteKey([address, _]): RemoteKey, into: *mut u8, len: usize) -> bool {
        // SAFETY: passed on from the caller.
        unsafe {
            match self {
                Self::Own => into.copy_from(std::ptr::with_exposed_provenance(address as usize), len),
                Self::Kernel(pid) => return tutti_sys::memory::remote::read(pid, address, into, len),
            }
        }
        true
    }
}

/// Access to regions that their owners have registered.
pub trait RemoteMemory {
    /// Lets a peer get some bytes, if that is possible for these.
    ///
    /// # Safety
    /// They stay readable until they are deregistered.
    unsafe fn register(&mut self, to: Peer, bytes: *const u8, len: usize) -> Option<RemoteKey>;

    /// Ends a registration whose peer has no more use for it, or has been forgotten.
    fn deregister(&mut self, _key: RemoteKey) {}

    /// Starts a copy from a peer.
    ///
    /// # Safety
    /// The buffer has room for the bytes until the copy has ended, or the peer is forgotten.
    unsafe fn get(&mut self, from: Peer, request: GetRequest) -> GetStatus;

    /// What gets from a peer can be made with in place of [`Self::get`], if it is on this host.
    fn reader(&mut self, _from: Peer) -> Option<Reader> {
        None
    }

    /// Names a buffer for a peer's [put](Self::put), if that is possible. Nothing need be deregistered.
    fn expect_put(&mut self, _into: *mut u8, _len: usize) -> Option<RemoteKey> {
        None
    }

    /// Copies bytes to the start of a peer's region, within the call. Returns whether all have gone, which they
    /// can only on one host.
    ///
    /// # Safety
    /// The bytes are readable, and the peer expects them there.
    unsafe fn put(&mut self, _to: Peer, _key: RemoteKey, _from: *const u8, _len: usize) -> bool {
        false
    }
}
