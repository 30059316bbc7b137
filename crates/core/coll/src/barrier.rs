//! Barrier.

use crate::Party::{Local, Remote};
use crate::builder::Builder;
use crate::cube::distances;
use crate::tree::Node;
use crate::{slots, tuning};

pub(crate) fn barrier(b: &mut Builder) {
    if b.remote_size.is_some() {
        arrive(b);
        if b.rank == 0 {
            b.send_signal(Remote(0));
            b.receive_signal(Remote(0));
            b.wait();
        }
        release(b);
    } else if let Some(hosts) = b.domains() {
        b.inside(&hosts, arrive);
        b.across(&hosts, 0, 0, disseminate);
        b.inside(&hosts, release);
    } else if tuning::centralizes(b) {
        arrive(b);
        release(b);
    } else {
        disseminate(b);
    }
}

fn disseminate(b: &mut Builder) {
    if b.has_slots() {
        return slots::barrier(b);
    }
    for distance in distances(b.size) {
        b.send_signal(Local((b.rank + distance) % b.size));
        b.receive_signal(Local((b.rank + b.size - distance) % b.size));
        b.wait();
    }
}

/// Holds rank 0 until all have come. The others' round stays open for their release.
fn arrive(b: &mut Builder) {
    if let Some(hosts) = b.domains() {
        b.inside(&hosts, arrive);
        return b.across(&hosts, 0, 0, arrive);
    } else if b.has_slots() {
        return slots::arrive(b);
    }
    let node = Node::new(b, 0, tuning::fan(b, 0));
    node.children().for_each(|(child, _)| b.receive_signal(child));
    b.wait();
    if let Some(parent) = node.parent {
        b.send_signal(parent);
    }
}

/// Holds all until rank 0 has come.
fn release(b: &mut Builder) {
    if let Some(hosts) = b.domains() {
        b.across(&hosts, 0, 0, release);
        return b.inside(&hosts, release);
    } else if b.has_slots() {
        return slots::release(b);
    }
    let node = Node::new(b, 0, tuning::fan(b, 0));
    if let Some(parent) = node.parent {
        b.receive_signal(parent);
        b.wait();
    }
    node.children().rev().for_each(|(child, _)| b.send_signal(child));
    b.wait();
}
