//! Allgather and allgatherv.

use crate::Party::{Local, Remote};
use crate::builder::Builder;
use crate::bundles::Bundles;
use crate::cube::distances;
use crate::exchange::exchange;
use crate::span::Blocks;
use crate::tuning::LINE;
use crate::{Domains, Root, Span, bcast, gather, slots, tuning};

pub(crate) fn allgather(b: &mut Builder, send: usize, receive: usize, in_place: bool) {
    let first = Span::receive(0, receive);
    let all = first.times(b.peers());
    let mine = if in_place { first.nth(b.rank) } else { Span::send(0, send) };
    match b.remote_size {
        None if tuning::allgather_bundles(b, receive) => bundled(b, &Blocks::Equal(receive), mine, all),
        Some(remote) if tuning::bundles(b.size.max(remote), send.max(receive)) => {
            if let Some(ours) = gather::to_leader(b, mine) {
                b.send(Remote(0), ours);
                b.receive(Remote(0), all);
                b.wait();
            }
            bcast::local(b, 0, all, LINE);
        }
        None => unbundled(b, mine, |rank| first.nth(rank), |_| true),
        Some(_) => exchange(b, |_| mine, |peer| first.nth(peer)),
    }
}

pub(crate) fn allgatherv(b: &mut Builder, send: usize, receive: &[usize], in_place: bool) {
    if b.remote_size.is_some() {
        return through_leaders(b, send, receive);
    }
    let block = |rank: u32| Span::receive(rank, receive[rank as usize]);
    let mine = if in_place { block(b.rank) } else { Span::send(0, send) };
    let blocks = Blocks::of_lengths(receive);
    let mean = blocks.mean(b.size);
    if tuning::allgather_bundles(b, mean) {
        let all = b.scratch(blocks.start(b.size));
        bundled(b, &blocks, mine, all);
        for rank in 0..b.size {
            if !(in_place && rank == b.rank) {
                b.copy(all.part(blocks.of(rank)), block(rank));
            }
        }
        return;
    }
    let is_outlier = |rank: u32| tuning::is_outlier(receive[rank as usize], mean);
    unbundled(b, mine, block, |rank| !is_outlier(rank));
    for rank in (0..b.size).filter(|&rank| is_outlier(rank)) {
        bcast::local(b, rank, block(rank), LINE);
    }
}

/// Copies `mine` to this rank's block, and sends each block that `travels` to all, in messages of its own.
fn unbundled(b: &mut Builder, mine: Span, block: impl Fn(u32) -> Span, travels: impl Fn(u32) -> bool) {
    let me = b.rank;
    let sent = |owner, span: Span| if travels(owner) { span } else { span.part(0..0) };
    if let Some(hosts) = b.hosts.clone() {
        b.copy(mine, block(me));
        return relay(b, &hosts, 1, |rank| sent(rank, block(rank)));
    }
    let mean = (0..b.size).fold(0, |sum, rank| block(rank).len.saturating_add(sum)) / b.size as usize;
    if tuning::uses_slots(b, mean, 1) {
        if !travels(me) {
            b.copy(mine, block(me));
        }
        return slots::allgather(b, sent(me, mine), |rank| sent(rank, block(rank)), 1);
    }
    let direct = |owner, peer, span| if peer == me { span } else { sent(owner, span) };
    exchange(b, |peer| direct(me, peer, mine), |peer| direct(peer, peer, block(peer)));
}

/// Each rank has its own `block`, and gets all. A block enters a host once, and the host's ranks take turns
/// to let one in and pass it on.
pub(crate) fn relay(b: &mut Builder, hosts: &Domains, unit: usize, block: impl Fn(u32) -> Span) {
    let (size, nothing) = (b.size, block(b.rank).part(0..0));
    let rank = |position: u32| hosts.sorted()[(position % size) as usize];
    // A host deals out the sorted blocks from its own onwards, so each of its ranks begins with its own.
    let crossing = |from: u32, to: u32| {
        let host = hosts.of(rank(to));
        let (start, local_size) = (hosts.start(host), hosts.members(host).len() as u32);
        if (from + size - start) % size % local_size == to - start { block(rank(from)) } else { nothing }
    };
    let me = hosts.position(b.rank);
    b.sorted_by_host(hosts, |b| exchange(b, |peer| crossing(me, peer), |peer| crossing(peer, me)));
    let start = hosts.start(hosts.of(b.rank));
    b.inside(hosts, |b| {
        for first in (0..size).step_by(b.size as usize) {
            let held = |local_rank| {
                if first + local_rank < size { block(rank(start + first + local_rank)) } else { nothing }
            };
            let mine = held(b.rank);
            if tuning::uses_slots(b, (0..b.size).map(|rank| held(rank).len).max().unwrap_or(0), unit) {
                slots::allgather(b, mine, held, unit);
            } else {
                exchange(b, |_| mine, held);
            }
        }
    });
}

/// On an intercommunicator a rank knows the other group's lengths but not its own group's. So each block goes
/// straight to the other group's leader, and that group chooses by itself how to pass the blocks on.
fn through_leaders(b: &mut Builder, send: usize, receive: &[usize]) {
    b.send(Remote(0), Span::send(0, send));
    if b.rank == 0 {
        gather::gatherv(b, Root::Here, 0, receive, false);
    }
    b.wait();
    let areas = (0..).zip(receive).map(|(peer, &len)| (peer, Span::receive(peer, len)));
    let blocks = Blocks::of_lengths(receive);
    if b.size == 1 || !tuning::bundles(b.peers(), blocks.mean(b.peers())) {
        return areas.for_each(|(_, block)| bcast::local(b, 0, block, LINE));
    }
    let all = b.scratch(blocks.start(b.peers()));
    if b.rank == 0 {
        areas.for_each(|(peer, block)| b.copy(block, all.part(blocks.of(peer))));
        bcast::local(b, 0, all, LINE);
    } else {
        bcast::local(b, 0, all, LINE);
        areas.for_each(|(peer, block)| b.copy(all.part(blocks.of(peer)), block));
    }
}

/// Fills `all` in a logarithmic number of rounds.
fn bundled(b: &mut Builder, blocks: &Blocks, mine: Span, all: Span) {
    if let Some(hosts) = b.domains() {
        let bundles = Bundles::new(b, &hosts, blocks, 0, Some(all));
        let (sorted, bundle) = bundles.sorted.zip(bundles.bundle).expect("this rank holds the whole vector");
        b.inside(&hosts, |b| gather::local(b, 0, &bundles.by_local_rank, mine, Some(bundle)));
        b.across(&hosts, 0, 0, |b| bundled(b, &bundles.by_host, bundle, sorted));
        b.inside(&hosts, |b| bcast::local(b, 0, sorted, LINE));
        return bundles.restore(b, Some(all), mine);
    }
    if b.has_slots() {
        return slots::allgather(b, mine, |rank| all.part(blocks.of(rank)), 1);
    }
    let own = all.part(blocks.of(b.rank));
    b.copy(mine, own);
    if tuning::centralizes(b) {
        gather::local(b, 0, blocks, own, Some(all));
        return bcast::local(b, 0, all, LINE);
    }
    // Before each round, a rank has the `distance` blocks from its own onwards.
    let size = b.size;
    for distance in distances(size) {
        let count = distance.min(size - distance);
        let (below, above) = ((b.rank + size - distance) % size, (b.rank + distance) % size);
        let wrapped = |first: u32| {
            let runs = [first..size.min(first + count), 0..(first + count).saturating_sub(size)];
            runs.map(|ranks| all.part(blocks.of_all(ranks)))
        };
        wrapped(b.rank).into_iter().for_each(|run| b.send(Local(below), run));
        wrapped(above).into_iter().for_each(|run| b.receive(Local(above), run));
        b.wait();
    }
}
