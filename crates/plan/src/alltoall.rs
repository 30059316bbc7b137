//! Alltoall, alltoallv and alltoallw.

use crate::Party::Local;
use crate::builder::Builder;
use crate::cube::distances;
use crate::exchange::{exchange, swap};
use crate::span::Blocks;
use crate::{Span, tuning};

pub(crate) fn alltoall(b: &mut Builder, send: usize, receive: usize, in_place: bool) {
    let incoming = Span::receive(0, receive);
    let outgoing = if in_place { incoming } else { Span::send(0, send) };
    if b.remote_size.is_none() && tuning::alltoall_bundles(b, receive) {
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

/// Bruck's algorithm: slot `i` holds a block that must travel `i` ranks up, and moves in the rounds of `i`'s
/// set bits. `outgoing` and `incoming` are the first blocks of the user's buffers.
fn bruck(b: &mut Builder, outgoing: Span, incoming: Span) {
    let (rank, size) = (b.rank, b.size);
    let blocks = Blocks::Equal(outgoing.len);
    let slots = b.scratch(blocks.start(size));
    b.copy(outgoing.nth(rank).times(size - rank), slots.part(blocks.of_all(0..size - rank)));
    b.copy(outgoing.times(rank), slots.part(blocks.of_all(size - rank..size)));
    for distance in distances(size) {
        // Each run of slots that moves, and its place in the message.
        let (mut runs, mut moving) = (Vec::new(), 0);
        for first in (distance..size).step_by(2 * distance as usize) {
            let count = distance.min(size - first);
            runs.push((
                slots.part(blocks.of_all(first..first + count)),
                blocks.of_all(moving..moving + count),
            ));
            moving += count;
        }
        let [sent, received] = [(); 2].map(|()| b.temporary(blocks.start(moving)));
        runs.iter().for_each(|(run, place)| b.copy(*run, sent.part(place.clone())));
        b.send(Local((rank + distance) % size), sent);
        b.receive(Local((rank + size - distance) % size), received);
        b.wait();
        runs.into_iter().for_each(|(run, place)| b.copy(received.part(place), run));
    }
    for slot in 0..size {
        b.copy(slots.part(blocks.of(slot)), incoming.nth((rank + size - slot) % size));
    }
}
