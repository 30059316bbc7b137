//! Barrier.

use crate::Party::{Local, Remote};
use crate::builder::Builder;
use crate::cube::distances;
use crate::tree::Node;
use crate::tuning;

pub(crate) fn barrier(b: &mut Builder) {
    if b.remote_size.is_some() || tuning::centralizes(b) { up_and_down(b) } else { disseminate(b) }
}

fn disseminate(b: &mut Builder) {
    for distance in distances(b.size) {
        b.send_signal(Local((b.rank + distance) % b.size));
        b.receive_signal(Local((b.rank + b.size - distance) % b.size));
        b.wait();
    }
}

fn up_and_down(b: &mut Builder) {
    let node = Node::new(b, 0, tuning::fan(b, 0));
    node.children().for_each(|(child, _)| b.receive_signal(child));
    b.wait();
    // The leaders of an intercommunicator's groups are each other's parent.
    if let Some(parent) = node.parent.or(b.remote_size.map(|_| Remote(0))) {
        b.send_signal(parent);
        b.receive_signal(parent);
        b.wait();
    }
    node.children().rev().for_each(|(child, _)| b.send_signal(child));
    b.wait();
}
