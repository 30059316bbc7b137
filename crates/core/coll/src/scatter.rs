//! Scatter and scatterv.

use crate::Party::Remote;
use crate::builder::Builder;
use crate::bundles::Bundles;
use crate::span::{Blocks, Excerpt};
use crate::tree::Node;
use crate::{Root, Span, slots, tuning};

pub(crate) fn scatter(b: &mut Builder, root: Root, send: usize, receive: usize, in_place: bool) {
    let (first, mine) = (Span::send(0, send), Span::receive(0, receive));
    match (root, b.remote_size) {
        (Root::ProcNull, _) => {}
        (Root::Rank(root), None) if root == b.rank => {
            let mine = if in_place { first.nth(root) } else { mine };
            local(b, root, &Blocks::Equal(send), Some(first.times(b.size)), mine);
        }
        (Root::Rank(root), None) => local(b, root, &Blocks::Equal(receive), None, mine),
        (Root::Here, _) if tuning::bundles(b.peers(), send) => b.send(Remote(0), first.times(b.peers())),
        (Root::Here, _) => (0..b.peers()).for_each(|peer| b.send(Remote(peer), first.nth(peer))),
        (Root::Rank(root), Some(_)) if tuning::bundles(b.size, receive) => {
            let all = (b.rank == 0).then(|| b.scratch(mine.times(b.size).len));
            if let Some(all) = all {
                b.receive(Remote(root), all);
                b.wait();
            }
            local(b, 0, &Blocks::Equal(receive), all, mine);
        }
        (Root::Rank(root), Some(_)) => b.receive(Remote(root), mine),
    }
}

/// Only the root knows the lengths, so no other rank can forward a block.
pub(crate) fn scatterv(b: &mut Builder, root: Root, send: &[usize], receive: usize, in_place: bool) {
    let mine = Span::receive(0, receive);
    match root {
        Root::ProcNull => {}
        Root::Rank(root) if !b.is_me(root) => b.receive(b.peer(root), mine),
        Root::Rank(_) | Root::Here => {
            for (peer, &len) in (0..).zip(send) {
                if !b.is_me(peer) {
                    b.send(b.peer(peer), Span::send(peer, len));
                }
            }
            if root != Root::Here && !in_place {
                b.copy(Span::send(b.rank, send[b.rank as usize]), mine);
            }
        }
    }
}

/// Scatters within this rank's group. The root gives `all`.
pub(crate) fn local(b: &mut Builder, root: u32, blocks: &Blocks, all: Option<Span>, mine: Span) {
    if let Some(hosts) = b.hosts.clone().filter(|_| tuning::leaders_bundle(blocks.mean(b.size))) {
        let bundles = Bundles::new(b, &hosts, blocks, root, all);
        bundles.pairs(all).for_each(|(block, sorted)| b.copy(block, sorted));
        // In place, the root's own block must stay untouched.
        let mine = bundles.pairs(all).find(|&(block, _)| block == mine).map_or(mine, |(_, sorted)| sorted);
        if let Some(bundle) = bundles.bundle {
            b.across(&hosts, 0, root, |b| local(b, hosts.of(root), &bundles.by_host, bundles.sorted, bundle));
        }
        return b.inside(&hosts, |b| local(b, bundles.leader, &bundles.by_local_rank, bundles.bundle, mine));
    }
    if b.has_slots() && tuning::bundles(b.size, blocks.mean(b.size)) {
        return slots::scatter(b, root, blocks, all, mine);
    }
    let node = Node::new(b, root, tuning::block_fan(b, blocks.mean(b.size)));
    let bytes = blocks.of_all(node.ranks.clone());
    let excerpt = match all {
        Some(all) => Excerpt::whole(all),
        None if node.is_branch() => b.excerpt(bytes),
        None => Excerpt { span: mine, start: bytes.start },
    };
    if let Some(parent) = node.parent {
        b.receive(parent, excerpt.span);
        b.wait();
    }
    node.children().rev().for_each(|(child, ranks)| b.send(child, excerpt.at(blocks.of_all(ranks))));
    if node.is_branch() {
        b.copy(excerpt.at(blocks.of(b.rank)), mine);
    }
    b.wait();
}
