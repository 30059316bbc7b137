//! The neighbourhood collectives, on Cartesian grids and on graphs with loops and repeated edges.

use tutti_coll::{Collective, Neighbors, Shape};

use crate::machine::{Call, verify};
use crate::memory::mix;
use crate::model::{block, lay_out, receive, send};

/// For each rank, where each of its incoming blocks comes from: a rank, and the index of that rank's edge.
type Origins = Vec<Vec<Option<(usize, usize)>>>;

fn verify_all_forms(destinations: &[Vec<Option<u32>>], origins: &Origins, cartesian: bool) {
    for (gathers, varied) in [(true, false), (true, true), (false, false), (false, true)] {
        let len = |rank: usize, edge: usize| match (varied, gathers) {
            (false, _) => 24,
            (true, true) => rank % 3 * 8,
            (true, false) => mix(rank as u64, edge as u64) as usize % 4 * 8,
        };
        let call = |me: usize| {
            let shape = Shape {
                rank: me as u32,
                size: origins.len() as u32,
                remote_size: None,
                oversubscribed: false,
                hosts: None,
                slots: None,
            };
            let sources = origins[me].iter().map(|origin| origin.map(|(rank, _)| rank as u32)).collect();
            let neighbors = Neighbors { sources, destinations: destinations[me].clone(), cartesian }.into();
            let edges = if gathers { 1 } else { destinations[me].len() };
            let outgoing: Vec<_> = (0..edges).map(|edge| len(me, edge)).collect();
            let incoming: Vec<_> =
                origins[me].iter().map(|it| it.map_or(24, |(rank, edge)| len(rank, edge))).collect();
            let (blocks, areas) = lay_out(receive, &incoming, varied);
            let mut call = Call::new(shape);
            call.areas = [lay_out(send, &outgoing, varied).1, areas].concat();
            for (&origin, span) in origins[me].iter().zip(blocks) {
                match origin {
                    Some((rank, _)) if gathers => call.expect(span, rank, send(0, span.len)),
                    Some((rank, edge)) => call.expect(span, rank, block(send, edge, span.len, varied)),
                    None => call.expect(span, me, span),
                }
            }
            call.collective = match (gathers, varied) {
                (true, false) => Collective::NeighborAllgather { neighbors, send: 24, receive: 24 },
                (true, true) => {
                    Collective::NeighborAllgatherv { neighbors, send: outgoing[0], receive: incoming }
                }
                (false, false) => Collective::NeighborAlltoall { neighbors, send: 24, receive: 24 },
                (false, true) => {
                    Collective::NeighborAlltoallv { neighbors, send: outgoing, receive: incoming }
                }
            };
            call
        };
        verify(&(0..origins.len()).map(call).collect::<Vec<_>>());
    }
}

#[test]
fn cartesian_grids() {
    for (code, periods) in (0..64).flat_map(|code| (0..8).map(move |periods| (code, periods))) {
        let dims: [usize; 3] = [1 + code % 4, 1 + code / 4 % 4, 1 + code / 16];
        let neighbor = |rank: usize, edge: usize| {
            let (extent, stride) = (dims[edge / 2], dims[..edge / 2].iter().product::<usize>());
            let here = rank / stride % extent;
            let (there, wraps) = match edge % 2 {
                0 => ((here + extent - 1) % extent, here == 0),
                _ => ((here + 1) % extent, here == extent - 1),
            };
            (!wraps || periods >> (edge / 2) & 1 == 1).then_some(rank - here * stride + there * stride)
        };
        let (mut destinations, mut origins) = (Vec::new(), Vec::new());
        for rank in 0..dims.iter().product() {
            destinations.push((0..6).map(|edge| neighbor(rank, edge).map(|other| other as u32)).collect());
            origins.push((0..6).map(|edge| neighbor(rank, edge).map(|other| (other, edge ^ 1))).collect());
        }
        verify_all_forms(&destinations, &origins, true);
    }
}

#[test]
fn graphs() {
    for size in (1..=130).chain([2000]) {
        let (mut destinations, mut origins) = (vec![Vec::new(); size], vec![Vec::new(); size]);
        for edge in 0..3 * size as u64 + 5 {
            let [from, to] = [0, 1].map(|end| mix(mix(size as u64, edge), end) as usize % size);
            let real = edge % 7 != 6;
            origins[to].push(real.then_some((from, destinations[from].len())));
            destinations[from].push(real.then_some(to as u32));
        }
        verify_all_forms(&destinations, &origins, false);
    }
}
