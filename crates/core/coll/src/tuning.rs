//! Every threshold. On one host they follow from a message that costs 0.1 us, copies at 10 GB/s, and context
//! switches of 1 to 2 us. Between hosts they are chosen by simulation (`bench/simulation/collectives.py`).
//! A choice that changes the messages may depend only on values that are equal on all ranks.

use std::rc::Rc;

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
    hosts.sizes().fold(most, u32::min)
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
    block <= SHORT || hosts.sizes().all(|ranks| block <= SMALL / ranks as usize)
}

/// Whether an allreduce's shares, once reduced, enter each host once. In blocks, undoing the halving does that.
pub(crate) fn allreduce_relays(hosts: &Domains, share: usize) -> bool {
    !hosts.in_blocks() && share > SHORT
}

/// Up to this many ranks of a host meet in one round of slots. A rank's cache misses on their lines overlap, so that is
/// quicker than three rounds in levels.
pub(crate) const MOST_IN_A_ROUND: u32 = 32;
/// Above that, a level has at most this many domains, and one cache is divided into domains of this many ranks.
pub(crate) const RANKS_IN_A_DOMAIN: u32 = 16;

/// The most bytes in a publication with a piece for each rank.
const CHUNK: usize = 512 << 10;
/// The most bytes in a publication that all ranks copy whole.
pub(crate) const ALLGATHER_PIECE: usize = 128 << 10;
/// Past this length, a plan in slots would have too many steps.
const LONGEST_IN_SLOTS: usize = 16 << 30;

/// Where elements of `unit` bytes are best cut.
pub(crate) fn grain(unit: usize) -> usize {
    if LINE.is_multiple_of(unit) { LINE } else { unit.max(1) }
}

/// Whether a vector goes through slots. One element for each rank must fit a publication.
pub(crate) fn uses_slots(b: &Builder, len: usize, unit: usize) -> bool {
    b.has_slots() && fits_slots(b, len, unit)
}

fn fits_slots(b: &Builder, len: usize, unit: usize) -> bool {
    (1..=LONGEST_IN_SLOTS).contains(&len) && grain(unit).saturating_mul(b.size as usize) <= CHUNK
}

/// The domains that a broadcast enters one by one. A long one needs none on a host, whose caches fetch each line once.
pub(crate) fn domains(b: &Builder, len: usize) -> Option<Rc<Domains>> {
    if len <= SHORT { b.domains() } else { b.hosts.clone() }
}

/// The readers of a broadcast copy one piece out while its root copies the next in, unless they share cores.
pub(crate) fn bcast_piece(b: &Builder, len: usize) -> usize {
    if b.oversubscribed { CHUNK } else { (len / 8).clamp(8 << 10, ALLGATHER_PIECE) }
}

/// The same for a reduction in which whole operands are published, if it `is_one_way`.
pub(crate) fn reduce_piece(b: &Builder, len: usize, is_one_way: bool) -> usize {
    if is_one_way { bcast_piece(b, len) } else { ALLGATHER_PIECE }
}

pub(crate) fn personal_piece(b: &Builder) -> usize {
    CHUNK / b.size as usize
}

/// Whether each rank reduces a slice, which takes a second round but spares each reader most of the operands.
pub(crate) fn slots_split(b: &Builder, len: usize, is_rooted: bool) -> bool {
    let operands = len.saturating_mul(b.size as usize);
    b.size > 2 && if is_rooted { !b.oversubscribed && operands > LARGE / 2 } else { operands > SMALL }
}

/// Whether an allreduce in slots passes through one rank.
pub(crate) fn slots_centralize(b: &Builder, len: usize) -> bool {
    b.oversubscribed && b.size > 2 && len <= LARGE && (centralizes(b) || slots_split(b, len, false))
}

/// Whether a long allreduce is first reduced inside each domain, in slots.
pub(crate) fn slices_by_domain(b: &Builder, len: usize, unit: usize) -> bool {
    b.levels.is_some()
        && fits_slots(b, len, unit)
        && if b.spans_hosts { allreduce_splits(b, len) } else { len >= SMALL_FOR_A_LEADER }
}

/// Whether each rank of a scan reads the operands of all ranks below it.
pub(crate) fn scan_uses_slots(b: &Builder, len: usize, unit: usize) -> bool {
    uses_slots(b, len, unit)
        && b.level().is_none()
        && (b.size <= 3 || len.saturating_mul(b.size as usize) <= LARGE / 2)
}
