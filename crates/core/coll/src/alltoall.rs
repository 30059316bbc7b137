//! Alltoall, alltoallv and alltoallw.

use std::iter::repeat;

use crate::Party::Local;
use crate::builder::Builder;
use crate::cube::distances;
use crate::exchange::{exchange, swap};
use crate::span::Blocks;
use crate::{Domains, Span, slots, tuning};

pub(crate) fn alltoall(b: &mut Builder, send: usize, receive: usize, in_place: bool) {
    let incoming = Span::receive(0, receive);
    let outgoing = if in_place { incoming } else { Span::send(0, send) };
    let hosts = b.hosts.clone().filter(|hosts| tuning::leaders_exchange(hosts, receive));
    if let (None, Some(hosts)) = (b.remote_size, hosts) {
        through_leaders(b, &hosts, outgoing, incoming);
    } else if b.remote_size.is_none() && tuning::uses_slots(b, incoming.times(b.size).len, 1) {
        slots::alltoall(b, |peer| outgoing.nth(peer), |peer| incoming.nth(peer));
    } else if b.remote_size.is_none() && tuning::alltoall_bundles(b, receive) {
        bruck(b, outgoing, incoming);
    } else if in_place {
        swap(b, |peer| incoming.nth(peer));
    } else {
        exchange(b, |peer| outgoing.nth(peer), |peer| incoming.nth(peer));
    }
}

/// Only the two ends of a block know its length, so no other rank can forward it.
pub(crate) fn alltoallv(b: &mut Builder, send: &[usize], receive: &[usize], in_place: bool) {
    let incoming = |peer| Span::receive(peer, receive[peer as usize]);
    if in_place {
        swap(b, incoming);
    } else {
        exchange(b, |peer| Span::send(peer, send[peer as usize]), incoming);
    }
}

/// One message for each pair of hosts. A host's ranks share the work: each is the leader for some of the other hosts,
/// and has a bundle from and for each rank of its own, with a block for each rank of those hosts.
fn through_leaders(b: &mut Builder, hosts: &Domains, outgoing: Span, incoming: Span) {
    let (home, nothing) = (hosts.of(b.rank), outgoing.part(0..0));
    let ranks_on = |host| hosts.members(host).len() as u32;
    let (local_rank, local_size) = (hosts.local_rank(b.rank), ranks_on(home));
    let served_by = |local_rank| (local_rank..hosts.count()).step_by(local_size as usize);
    let mut blocks = |count: u32| b.scratch(outgoing.times(count).len);
    let nth = |span: Span, index| span.part(0..outgoing.len).nth(index);

    // This rank's bundle for each leader, and later that leader's bundle for it.
    let own: Vec<_> =
        (0..local_size).map(|local_rank| blocks(served_by(local_rank).map(ranks_on).sum())).collect();
    let own_blocks = (0..).zip(&own).flat_map(|(local_rank, &bundle)| {
        let ranks = served_by(local_rank).flat_map(|host| hosts.members(host));
        (0..).zip(ranks).map(move |(index, &rank)| (rank, nth(bundle, index)))
    });
    // As a leader: each local rank's bundle, and for each host where it begins in those and the two messages.
    let bundles: Vec<_> =
        (0..local_size).map(|_| blocks(served_by(local_rank).map(ranks_on).sum())).collect();
    let mut first = 0;
    let routes = served_by(local_rank).map(|host| {
        first += ranks_on(host);
        let pairs = local_size.saturating_mul(ranks_on(host));
        Route {
            first: first - ranks_on(host),
            ranks: ranks_on(host),
            sent: blocks(pairs),
            received: blocks(pairs),
        }
    });
    let routes: Vec<_> = routes.collect();
    let route = |peer| {
        let host = hosts.of(peer);
        let is_partner = host % local_size == local_rank && hosts.leader(host, home, 0) == peer;
        is_partner.then(|| &routes[(host / local_size) as usize])
    };

    own_blocks.clone().for_each(|(rank, block)| b.copy(outgoing.nth(rank), block));
    b.inside(hosts, |b| {
        exchange(b, |local_rank| own[local_rank as usize], |local_rank| bundles[local_rank as usize])
    });
    // A message is sorted by receiver, and then by sender.
    for (route, (sender, &bundle)) in routes.iter().flat_map(|it| repeat(it).zip((0..).zip(&bundles))) {
        for receiver in 0..route.ranks {
            b.copy(nth(bundle, route.first + receiver), nth(route.sent, receiver * local_size + sender));
        }
    }
    exchange(
        b,
        |peer| route(peer).map_or(nothing, |it| it.sent),
        |peer| route(peer).map_or(nothing, |it| it.received),
    );
    for (route, (receiver, &bundle)) in routes.iter().flat_map(|it| repeat(it).zip((0..).zip(&bundles))) {
        let from = nth(route.received, receiver * route.ranks);
        b.copy(from.times(route.ranks), nth(bundle, route.first).times(route.ranks));
    }
    b.inside(hosts, |b| {
        exchange(b, |local_rank| bundles[local_rank as usize], |local_rank| own[local_rank as usize])
    });
    own_blocks.for_each(|(rank, block)| b.copy(block, incoming.nth(rank)));
}

/// What a leader has for one host.
struct Route {
    /// The block at which that host's ranks begin in a bundle.
    first: u32,
    ranks: u32,
    sent: Span,
    received: Span,
}

/// Bruck's algorithm: place `i` holds a block that must travel `i` ranks up, and moves in the rounds of `i`'s
/// set bits. `outgoing` and `incoming` are the first blocks of the user's buffers.
fn bruck(b: &mut Builder, outgoing: Span, incoming: Span) {
    let (rank, size) = (b.rank, b.size);
    let blocks = Blocks::Equal(outgoing.len);
    let places = b.scratch(blocks.start(size));
    b.copy(outgoing.nth(rank).times(size - rank), places.part(blocks.of_all(0..size - rank)));
    b.copy(outgoing.times(rank), places.part(blocks.of_all(size - rank..size)));
    for distance in distances(size) {
        // Each run of places that moves, and where it lies in the message.
        let (mut runs, mut moving) = (Vec::new(), 0);
        for first in (distance..size).step_by(2 * distance as usize) {
            let count = distance.min(size - first);
            runs.push((
                places.part(blocks.of_all(first..first + count)),
                blocks.of_all(moving..moving + count),
            ));
            moving += count;
        }
        let [sent, received] = [(); 2].map(|()| b.temporary(blocks.start(moving)));
        runs.iter().for_each(|(run, position)| b.copy(*run, sent.part(position.clone())));
        b.send(Local((rank + distance) % size), sent);
        b.receive(Local((rank + size - distance) % size), received);
        b.wait();
        runs.into_iter().for_each(|(run, position)| b.copy(received.part(position), run));
    }
    for place in 0..size {
        b.copy(places.part(blocks.of(place)), incoming.nth((rank + size - place) % size));
    }
}
