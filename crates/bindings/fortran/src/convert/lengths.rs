//! The lengths of arrays that only the communicator knows, and such arrays of handles.

use super::{Argument, Choice, address, first_handles, handle};
use crate::c::{self, Comm, Datatype, Info};
use crate::reference::Ref;

/// What a query says of a communicator, or 0 if it fails. The call itself will then fail too.
pub fn query_comm(query: unsafe extern "C" fn(Comm, *mut i32) -> i32, comm: Comm) -> i32 {
    let mut answer = 0;
    // SAFETY: each such query writes one integer.
    unsafe { query(comm, &mut answer) };
    answer
}

pub fn is_root(root: Ref<i32>, comm: Ref<i32>) -> bool {
    let own =
        if is_inter(handle(comm)) { abi::MPI_ROOT } else { query_comm(c::PMPI_Comm_rank, handle(comm)) };
    root.get() == own
}

fn is_inter(comm: Comm) -> bool {
    query_comm(c::PMPI_Comm_test_inter, comm) != 0
}

/// How many ranks this one has a block for in a collective.
pub fn peers(comm: Ref<i32>) -> i32 {
    let comm = handle(comm);
    query_comm(if is_inter(comm) { c::PMPI_Comm_remote_size } else { c::PMPI_Comm_size }, comm)
}

pub fn peers_of_root(root: Ref<i32>, comm: Ref<i32>) -> i32 {
    if is_root(root, comm) { peers(comm) } else { 0 }
}

pub fn sources(comm: Ref<i32>) -> i32 {
    degrees(handle(comm))[0]
}

pub fn destinations(comm: Ref<i32>) -> i32 {
    degrees(handle(comm))[1]
}

/// How many sources and destinations this rank has.
fn degrees(comm: Comm) -> [i32; 2] {
    let (mut sources, mut destinations, mut weighted) = (0, 0, 0);
    match query_comm(c::PMPI_Topo_test, comm) {
        abi::MPI_CART => [2 * query_comm(c::PMPI_Cartdim_get, comm); 2],
        abi::MPI_GRAPH => {
            // SAFETY: it writes one integer.
            unsafe { c::PMPI_Graph_neighbors_count(comm, query_comm(c::PMPI_Comm_rank, comm), &mut sources) };
            [sources; 2]
        }
        abi::MPI_DIST_GRAPH => {
            // SAFETY: it writes three integers.
            unsafe {
                c::PMPI_Dist_graph_neighbors_count(comm, &mut sources, &mut destinations, &mut weighted)
            };
            [sources, destinations]
        }
        _ => [0; 2],
    }
}

pub fn types(types: Ref<i32>, ranks: i32) -> impl Argument<Datatype> {
    first_handles(types, ranks)
}

pub fn send_types(types: Ref<i32>, sendbuf: impl Choice, ranks: i32) -> impl Argument<Datatype> {
    first_handles(types, if address(sendbuf).addr() == abi::MPI_IN_PLACE { 0 } else { ranks })
}

pub fn infos(infos: Ref<i32>, count: Ref<i32>, root: Ref<i32>, comm: Ref<i32>) -> impl Argument<Info> {
    first_handles(infos, if is_root(root, comm) { count.get() } else { 0 })
}
