//! The tree of the rooted collectives.
//!
//! Every subtree is an aligned range of ranks, led by the root if it holds the root and otherwise by its first
//! rank. So for any root a subtree's blocks are contiguous, and its operands are in rank order.

use std::ops::Range;

use crate::Party;
use crate::builder::Builder;

pub(crate) struct Subtree {
    pub leader: u32,
    pub ranks: Range<u32>,
}

/// One rank's place in the tree.
pub(crate) struct Node {
    rank: u32,
    pub parent: Option<Party>,
    /// The ranks at and below this one.
    pub ranks: Range<u32>,
    /// From the leaves up, the subtrees that this rank joins: at least two in rank order, one of them its own.
    pub levels: Vec<Vec<Subtree>>,
}

impl Node {
    pub fn new(b: &Builder, root: u32, fan: u32) -> Self {
        let around = |rank: u32, width: u32| {
            let start = rank - rank % width;
            let ranks = start..start.saturating_add(width).min(b.size);
            Subtree { leader: if ranks.contains(&root) { root } else { start }, ranks }
        };
        let mut node = Self { rank: b.rank, parent: None, ranks: b.rank..b.rank + 1, levels: Vec::new() };
        let mut width = 1;
        while width < b.size {
            let wider = width.saturating_mul(fan);
            let Subtree { leader, ranks } = around(b.rank, wider);
            if leader != b.rank {
                node.parent = Some(Party::Local(leader));
                break;
            }
            if ranks != node.ranks {
                node.ranks = ranks.clone();
                node.levels.push(ranks.step_by(width as usize).map(|first| around(first, width)).collect());
            }
            width = wider;
        }
        node
    }

    /// Whether this rank is the root or has children, and so handles more than its own operand or block.
    pub fn is_branch(&self) -> bool {
        self.parent.is_none() || !self.levels.is_empty()
    }

    /// Each child with the ranks that it leads, lowest level first.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = (Party, Range<u32>)> {
        let others = self.levels.iter().flatten().filter(|subtree| subtree.leader != self.rank);
        others.map(|subtree| (Party::Local(subtree.leader), subtree.ranks.clone()))
    }
}
