//! Every threshold: here for messages, and in `slots` for shared slots. On one host they follow from a message that costs
//! 0.1 us, copies at 10 GB/s, and context switches of 1 to 2 us. Between hosts they are chosen by simulation
//! (`bench/simulation/collectives.py`). A choice that changes the messages may depend only on values that are equal on all ranks.

mod slots;

use std::rc::Rc;

pub(crate) use slots::*;

use crate::Domains;
use crate::builder::Builder;

/// Where plain bytes may be cut: at a cache line.
pub(crate) const LINE: usize = 64;

/// Up to this length, a message costs more than its bytes.
const SHORT: usize = 1 << 10;
/// Up to this length, a few more rounds cost more than sending all bytes in each.
const SMALL: usize = 4 << 10;
/// Up to this length, a context switch costs more than a message's bytes.
const SMALL_IF_OVERSUBSCRIBED: usize = 16 << 10;
/// From this length on, sending all bytes in each round between hosts costs more than twice the rounds.
const LONG_BETWEEN_HOSTS: usize = 16 << 10;
/// Up to this length, one leader can carry all of a host's traffic.
const SMALL_FOR_A_LEADER: usize = 32 << 10;
/// Past this length, only bandwidth counts.
const LARGE: usize = 64 << 10;

/// How many ranks one rank serves directly with short messages. Fans are powers of two, so that every
/// subtree is also one of the reduction tree.
const FAN: u32 = 8;
const FAN_IF_OVERSUBSCRIBED: u32 = 32;
/// With longer messages. A rank's children share its link, so a deeper tree is no quicker to feed.
const NARROW_FAN_BETWEEN_HOSTS: u32 = 4;

/// How many ranks of a host it takes to fill its link.
const LANES: u32 = 8;

/// An all-to-all waits once it has started this many sends...
pub(crate) const SENDS_IN_FLIGHT: usize = 64;
/// ...or this many bytes, in both directions together.
pub(crate) const BYTES_IN_FLIGHT: usize = 1 << 20;

/// Whether to pass through one rank, which makes the fewest messages. Two ranks do better to exchange.
pub(crate) fn centralizes(b: &Builder) -> bool {
    b.oversubscribed && b.size > if b.has_slots() { RANKS_IN_A_DOMAIN } else { 2 }
}

/// The fan of a tree whose edges all carry `len` bytes.
pub(crate) fn fan(b: &Builder, len: usize) -> u32 {
    match len {
        ..=SMALL_IF_OVERSUBSCRIBED if b.oversubscribed => FAN_IF_OVERSUBSCRIBED,
        ..=SHORT => FAN,
        ..=SMALL if b.spans_hosts => FAN,
        ..=LARGE if b.spans_hosts => NARROW_FAN_BETWEEN_HOSTS,
        _ => 2,
    }
}

/// Whether a gather or scatter among `ranks` saves time by bundling blocks on their way.
pub(crate) fn bundles(ranks: u32, block: usize) -> bool {
    ranks > FAN && block <= SHORT
}

/// The fan of a gather's or scatter's tree.
pub(crate) fn block_fan(b: &Builder, block: usize) -> u32 {
    if bundles(b.size, block) { fan(b, block) } else { u32::MAX }
}

pub(crate) fn allgather_bundles(b: &Builder, block: usize) -> bool {
    if b.has_slots() {
        return b.level().is_some() && block <= LINE;
    }
    bundles(b.size, block) || (centralizes(b) || b.hosts.is_some()) && block <= SHORT
}

/// Whether one block of an allgather is so far above the mean that its owner needs help to spread it.
pub(crate) fn is_outlier(block: usize, mean: usize) -> bool {
    block > LARGE && block / 4 > mean
}

pub(crate) fn alltoall_bundles(b: &Builder, block: usize) -> bool {
    b.size > 32 && block <= 128
}

/// The length of the pieces in which two ranks swap a block in place.
pub(crate) fn swap_piece(block: usize) -> usize {
    block.div_ceil(64).max(BYTES_IN_FLIGHT / 2)
}

/// Whether a broadcast or reduce gives each rank a share. That shortens the critical path but saves no work.
pub(crate) fn rooted_splits(b: &Builder, len: usize) -> bool {
    if b.spans_hosts && b.size > NARROW_FAN_BETWEEN_HOSTS {
        return len >= LONG_BETWEEN_HOSTS;
    }
    !b.oversubscribed && b.size >= 4 && len > LARGE
}

pub(crate) fn allreduce_splits(b: &Builder, len: usize) -> bool {
    if b.spans_hosts && b.size > 2 {
        return len >= LONG_BETWEEN_HOSTS;
    }
    len > if b.oversubscribed || b.size == 2 { LARGE } else { SMALL }
}

pub(crate) fn reduce_scatter_splits(b: &Builder, len: usize) -> bool {
    if b.hosts.is_some() {
        return len >= LONG_BETWEEN_HOSTS;
    }
    b.size == 2 || len > if b.oversubscribed { SMALL_IF_OVERSUBSCRIBED } else { SMALL }
}

pub(crate) fn scan_splits(b: &Builder, len: usize, unit: usize) -> bool {
    b.size > 4 && len / b.size as usize >= SMALL.max(unit)
}

/// Among how many ranks of each host a broadcast divides what crosses to other hosts.
pub(crate) fn lanes(hosts: &Domains, len: usize) -> u32 {
    let most = (len / LARGE).clamp(1, LANES as usize) as u32;
    most.min(hosts.least_size())
}

/// The domains inside which operands of this length are reduced first. Ranks that take turns on a core have each other's
/// operands in its cache, which pays for the extra turns unless they are small.
pub(crate) fn reduction_domains(b: &Builder, len: usize) -> Option<Rc<Domains>> {
    b.domains().or_else(|| b.caches().filter(|_| b.oversubscribed && len > SMALL))
}

/// Whether partial results of this length cross between domains through one rank of each. If ranks take turns and one result
/// `goes_one_way`, nothing is gained by sharing the work.
pub(crate) fn leaders_reduce(b: &Builder, len: usize, goes_one_way: bool) -> bool {
    match (b.spans_hosts, b.oversubscribed) {
        (true, _) => len <= SMALL_FOR_A_LEADER,
        (false, true) => goes_one_way || len <= LARGE,
        (false, false) => len <= SMALL,
    }
}

/// Whether a gather or scatter sends one bundle for each host.
pub(crate) fn leaders_bundle(block: usize) -> bool {
    block <= SMALL
}

/// Whether an all-to-all sends one bundle for each pair of hosts.
pub(crate) fn leaders_exchange(hosts: &Domains, block: usize) -> bool {
    block <= SHORT || block <= SMALL / hosts.greatest_size() as usize
}

/// Whether an allreduce's shares, once reduced, enter each host once. In blocks, undoing the halving does that.
pub(crate) fn allreduce_relays(hosts: &Domains, share: usize) -> bool {
    !hosts.in_blocks() && share > SHORT
}

/// The domains that a broadcast enters one by one. A long one needs none on a host, whose caches fetch each line once.
pub(crate) fn domains(b: &Builder, len: usize) -> Option<Rc<Domains>> {
    if len <= SHORT { b.domains() } else { b.hosts.clone() }
}
