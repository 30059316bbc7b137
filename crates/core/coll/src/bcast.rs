//! Broadcast.

use crate::Party::{Local, Remote};
use crate::builder::Builder;
use crate::cube::{Cube, Shares, distances};
use crate::span::Blocks;
use crate::tree::Node;
use crate::tuning::LINE;
use crate::{Domains, Root, Span, slots, tuning};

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
    if let Some(hosts) = tuning::domains(b, data.len) {
        in_lanes(b, &hosts, root, data, unit);
    } else if tuning::uses_slots(b, data.len, unit) {
        slots::bcast(b, root, data, unit);
    } else if tuning::rooted_splits(b, data.len) {
        scatter_and_spread(b, root, data, unit);
    } else {
        down_tree(b, root, data);
    }
}

/// Each byte enters each host once. Long data is cut into parts, which cross side by side.
fn in_lanes(b: &mut Builder, hosts: &Domains, root: u32, data: Span, unit: usize) {
    let (home, lanes) = (hosts.of(root), tuning::lanes(hosts, data.len));
    let blocks = Blocks::even(data.len, unit, lanes);
    let parts = (0..lanes).map(|lane| (lane, data.part(blocks.of(lane))));
    for (lane, part) in parts.clone().skip(1) {
        let leader = hosts.leader(home, lane, root);
        if b.rank == root {
            b.send(Local(leader), part);
        } else if b.rank == leader {
            b.receive(Local(root), part);
        }
    }
    parts.clone().for_each(|(lane, part)| b.across(hosts, lane, root, |b| local(b, home, part, unit)));
    if hosts.of(b.rank) == home {
        b.inside(hosts, |b| local(b, hosts.local_rank(root), data, unit));
    } else {
        b.inside(hosts, |b| parts.for_each(|(lane, part)| local(b, lane, part, unit)));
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
        let Some(proxy) = cube.proxy(partner) else { continue };
        if cube.me < partner {
            b.send(proxy, data.part(shares.after(distance, partner)));
        } else {
            b.receive(proxy, data.part(shares.after(distance, cube.me)));
        }
        b.wait();
    }
    cube.spread(b, &shares, data, |corner, distance| corner < distance);
}
