//! A torus: each host owns a cable to its successor in each dimension, and the first varies fastest.

use super::{Node, Part, RouteBuilder, parameters, product};
use crate::platform::link::Direction;

pub struct Torus(Vec<u32>);

impl Torus {
    pub const EXPECTED: &str = "the length of each dimension, such as 4,4,2";

    /// Also gives the number of hosts.
    pub fn parse(text: &str) -> Option<(Self, u32)> {
        let [lengths] = parameters(text)?.try_into().ok()?;
        product(&lengths).map(|hosts| (Self(lengths), hosts))
    }

    pub(super) fn cross(&self, route: &mut RouteBuilder, mut at: u32, to: u32) {
        let mut stride = 1;
        route.visit(Node::Host(at));
        for &length in &self.0 {
            let (goal, half) = (to / stride % length, length / 2);
            while let here = at / stride % length
                && here != goal
            {
                let is_forward =
                    here < goal && goal <= here + half || here > half && goal <= (here + half) % length;
                let step = if is_forward { 1 } else { length - 1 };
                let next = at - here * stride + (here + step) % length * stride;
                let (left, reached) = (Node::Host(at), Node::Host(next));
                match is_forward {
                    true => route.take(Part::Between(left, reached, 0), Direction::Up),
                    false => route.take(Part::Between(reached, left, 0), Direction::Down),
                }
                route.visit(reached);
                at = next;
            }
            stride *= length;
        }
    }
}
