//! What a provider demands and allows, and how it is best used.

use std::time::Duration;

use tutti_transport::EAGER_LIMIT;

use crate::batch::BatchRule;
use crate::ffi::*;
use crate::wire::ENVELOPE;

/// The layer that makes datagrams reliable. A send there can overtake what is queued behind a read, and its window
/// is then full for good. So it is used only if the user names it, and only for messages.
pub const RXD: &str = "ofi_rxd";

/// The longest message that most providers send without a rendezvous of their own.
const MESSAGE: usize = 16 << 10;

/// What `ofi_rxm` over TCP is told to make room for.
pub const RXM_FRAGMENT: usize = 32 << 10;

/// Where the CPU copies, the buffers of so few receives stay in its cache.
const FEW_RECEIVES: usize = 8;

/// Where a message is a system call, it is worth a batch from the third frame on.
const BATCHES_ON_SOCKETS: BatchRule =
    BatchRule { after: 2, gap: Duration::from_micros(5), frame: 4 << 10, len: MESSAGE - ENVELOPE };

/// Elsewhere a message costs little, so only a stream of the shortest ones is. `shm` injects 4 KiB.
const BATCHES: BatchRule =
    BatchRule { after: 8, gap: Duration::from_micros(1), frame: 256, len: 4096 - ENVELOPE };

/// How the bytes of a message move that is too long to be eager.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LongMessages {
    /// The sender registers them, and the receiver reads them.
    Read,
    /// As tagged messages, which the provider registers by itself if it needs to.
    Pulled,
    Frames,
}

#[derive(Clone, Copy, Debug)]
pub struct Attributes {
    /// The longest message that can be sent with no completion.
    pub inject: usize,
    /// The longest message, read or write.
    pub longest: usize,
    /// The longest payload that is best sent in one message.
    pub fragment: usize,
    /// How many sends, reads and writes may be in flight.
    pub transmits: usize,
    /// How many receives may be posted.
    pub receives: usize,
    pub batches: BatchRule,
    pub long_messages: LongMessages,
    /// Whether peers may read and write this process's memory, and whether they may use atomics on it.
    pub has_rma: bool,
    pub has_atomics: bool,
    /// The shortest read or write of a window that is better than messages.
    pub shortest_access: usize,
    /// Whether it runs on the kernel's sockets.
    pub uses_sockets: bool,
    /// Whether buffers must be registered even if no peer names them.
    pub registers_local: bool,
    /// Whether registering a buffer of the program's in that way fails, as it can on hardware.
    #[cfg(test)]
    pub refuses_buffers: bool,
    /// Whether a region must be bound to the endpoint.
    pub binds_regions: bool,
    /// Whether a peer names bytes by their address, and not by their offset in a region.
    pub uses_addresses: bool,
    /// The bits that a key may have.
    pub key_mask: u64,
    /// Whether endpoints' names are strings, and so differ in length.
    pub has_text_names: bool,
    /// Whether `fi_av_remove` is safe though an injected message may be in flight, which no completion rules out.
    /// The manual leaves that undefined, and EFA before libfabric 2.6 can crash.
    pub removes_addresses: bool,
}

/// A provider's name without the layer that may lie over it.
pub fn core_of(provider: &str) -> &str {
    provider.split_once(';').map_or(provider, |(core, _)| core)
}

impl Attributes {
    /// # Safety
    /// The entry has all its attributes.
    pub unsafe fn of(provider: &str, entry: &fi_info) -> Self {
        // SAFETY: passed on from the caller.
        let (domain, endpoint, transmit, receive) =
            unsafe { (&*entry.domain_attr, &*entry.ep_attr, &*entry.tx_attr, &*entry.rx_attr) };
        let core = core_of(provider);
        let (is_tcp, registers_local) = (matches!(core, "tcp" | "net"), domain.mr_mode & FI_MR_LOCAL != 0);
        let uses_sockets = is_tcp || matches!(core, "udp" | "sockets");
        let has_rma = entry.caps & FI_RMA != 0 && !provider.ends_with(RXD);
        let long_messages = match core {
            _ if provider.ends_with(RXD) => LongMessages::Frames,
            // EFA caches only the registrations that it makes by itself.
            "efa" | "ucx" if !registers_local => LongMessages::Pulled,
            _ if has_rma => LongMessages::Read,
            _ => LongMessages::Frames,
        };
        Self {
            inject: transmit.inject_size,
            longest: endpoint.max_msg_size,
            fragment: match provider {
                "tcp" | "net" | "shm" => EAGER_LIMIT,
                _ if is_tcp => RXM_FRAGMENT,
                _ => MESSAGE - ENVELOPE,
            },
            transmits: transmit.size,
            receives: if is_tcp || core == "shm" { receive.size.min(FEW_RECEIVES) } else { receive.size },
            batches: if uses_sockets { BATCHES_ON_SOCKETS } else { BATCHES },
            long_messages,
            has_rma,
            has_atomics: entry.caps & FI_ATOMIC != 0,
            // A target that must serve an access itself gets no completion for it, and so goes to sleep meanwhile.
            shortest_access: match core {
                "cxi" | "gni" | "verbs" => 0,
                "shm" => usize::MAX,
                _ => EAGER_LIMIT + 1,
            },
            uses_sockets,
            registers_local,
            #[cfg(test)]
            refuses_buffers: false,
            binds_regions: domain.mr_mode & FI_MR_ENDPOINT != 0,
            uses_addresses: domain.mr_mode & FI_MR_VIRT_ADDR != 0,
            key_mask: u64::MAX >> (64 - 8 * domain.mr_key_size.clamp(1, 8)),
            has_text_names: entry.addr_format == FI_ADDR_STR,
            removes_addresses: matches!(provider, "tcp" | "tcp;ofi_rxm" | "shm"),
        }
    }
}
