//! Gather and gatherv.

use crate::Party::Remote;
use crate::builder::Builder;
use crate::bundles::Bundles;
use crate::span::{Blocks, Excerpt};
use crate::tree::Node;
use crate::{Root, Span, tuning};

pub(crate) fn gather(b: &mut Builder, root: Root, send: usize, receive: usize, in_place: bool) {
    let (mine, first) = (Span::send(0, send), Span::receive(0, receive));
    match (root, b.remote_size) {
        (Root::ProcNull, _) => {}
        (Root::Rank(root), None) if root == b.rank => {
            let mine = if in_place { first.nth(root) } else { mine };
            local(b, root, &Blocks::Equal(receive), mine, Some(first.times(b.size)));
        }
        (Root::Rank(root), None) => local(b, root, &Blocks::Equal(send), mine, None),
        (Root::Here, _) if tuning::bundles(b.peers(), receive) => {
            b.receive(Remote(0), first.times(b.peers()))
        }
        (Root::Here, _) => (0..b.peers()).for_each(|peer| b.receive(Remote(peer), first.nth(peer))),
        (Root::Rank(root), Some(_)) if tuning::bundles(b.size, send) => {
            if let Some(all) = to_leader(b, mine) {
                b.send(Remote(root), all);
            }
        }
        (Root::Rank(root), Some(_)) => b.send(Remote(root), mine),
    }
}

/// Only the root knows the lengths, so no other rank can forward a block.
pub(crate) fn gatherv(b: &mut Builder, root: Root, send: usize, receive: &[usize], in_place: bool) {
    let mine = Span::send(0, send);
    match root {
        Root::ProcNull => {}
        Root::Rank(root) if !b.is_me(root) => b.send(b.peer(root), mine),
        Root::Rank(_) | Root::Here => {
            for (peer, &len) in (0..).zip(receive) {
                if !b.is_me(peer) {
                    b.receive(b.peer(peer), Span::receive(peer, len));
                } else if !in_place {
                    b.copy(mine, Span::receive(peer, len));
                }
            }
        }
    }
}

/// Gathers equal blocks into scratch on rank 0 of this rank's group.
pub(crate) fn to_leader(b: &mut Builder, mine: Span) -> Option<Span> {
    let all = (b.rank == 0).then(|| b.scratch(mine.times(b.size).len));
    local(b, 0, &Blocks::Equal(mine.len), mine, all);
    all
}

/// Gathers within this rank's group. The root must give `all`; other ranks may, to save scratch.
pub(crate) fn local(b: &mut Builder, root: u32, blocks: &Blocks, mine: Span, all: Option<Span>) {
    if let Some(hosts) = b.hosts.clone().filter(|_| tuning::leaders_bundle(blocks.mean(b.size))) {
        let all = all.filter(|_| b.rank == root);
        let bundles = Bundles::new(b, &hosts, blocks, root, all);
        b.inside(&hosts, |b| local(b, bundles.leader, &bundles.by_local_rank, mine, bundles.bundle));
        if let Some(bundle) = bundles.bundle {
            b.across(&hosts, 0, root, |b| local(b, hosts.of(root), &bundles.by_host, bundle, bundles.sorted));
        }
        return bundles.restore(b, all, mine);
    }
    let node = Node::new(b, root, tuning::block_fan(b, blocks.mean(b.size)));
    let mut bundle = mine;
    if node.is_branch() {
        let bytes = blocks.of_all(node.ranks.clone());
        let excerpt = all.map_or_else(|| b.excerpt(bytes.clone()), Excerpt::whole);
        b.copy(mine, excerpt.at(blocks.of(b.rank)));
        node.children().for_each(|(child, ranks)| b.receive(child, excerpt.at(blocks.of_all(ranks))));
        b.wait();
        bundle = excerpt.at(bytes);
    }
    if let Some(parent) = node.parent {
        b.send(parent, bundle);
        b.wait();
    }
}
