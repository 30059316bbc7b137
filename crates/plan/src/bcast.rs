//! Broadcast.

use crate::Party::Remote;
use crate::builder::Builder;
use crate::cube::{Cube, Shares, distances};
use crate::tree::Node;
use crate::{Root, Span, tuning};

/// Where plain bytes may be cut: at a cache line.
pub(crate) const LINE: usize = 64;

pub(crate) fn bcast(b: &mut Builder, root: Root, len: usize) {
    let data = Span::receive(0, len);
    match (root, b.remote_size) {
        (Root::ProcNull, _) => {}
        (Root::Here, _) => b.send(Remote(0), data),
        (Root::Rank(root), None) => local(b, root, data, LINE),
        (Root::Rank(root), Some(_)) => {
            if b.rank == 0 {
                b.receive(Remote(root), data);
                b.wait();
            }
            local(b, 0, data, LINE);
        }
    }
}

/// Broadcasts within this rank's group, cutting `data` only at multiples of `unit`.
pub(crate) fn local(b: &mut Builder, root: u32, data: Span, unit: usize) {
    if tuning::rooted_splits(b, data.len) {
        scatter_and_spread(b, root, data, unit);
    } else {
        down_tree(b, root, data);
    }
}

fn down_tree(b: &mut Builder, root: u32, data: Span) {
    let node = Node::new(b, root, tuning::fan(b, data.len));
    if let Some(parent) = node.parent {
        b.receive(parent, data);
        b.wait();
    }
    node.children().rev().for_each(|(child, _)| b.send(child, data));
    b.wait();
}

/// Each rank receives each byte once, and the root none.
fn scatter_and_spread(b: &mut Builder, root: u32, data: Span, unit: usize) {
    let cube = Cube::new(b, root);
    let shares = Shares::of_units(data.len, unit);
    for distance in distances(b.size).filter(|distance| cube.me < 2 * distance) {
        let partner = cube.me ^ distance;
        let Some(player) = cube.player(partner) else { continue };
        if cube.me < partner {
            b.send(player, data.part(shares.after(distance, partner)));
        } else {
            b.receive(player, data.part(shares.after(distance, cube.me)));
        }
        b.wait();
    }
    cube.spread(b, &shares, data, |corner, distance| corner < distance);
}
