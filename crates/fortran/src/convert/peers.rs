//! Arrays of handles whose length only the communicator knows.

use super::{Choice, Handles, address, handle};
use crate::c::{self, Comm, Datatype, Info};
use crate::reference::Ref;

/// What a query says of a communicator, or 0 if it fails. The call itself will then fail too.
fn ask(query: unsafe extern "C" fn(Comm, *mut i32) -> i32, comm: Comm) -> i32 {
    let mut answer = 0;
    // SAFETY: each such query writes one integer.
    unsafe { query(comm, &mut answer) };
    answer
}

pub fn is_root(root: Ref<i32>, comm: Ref<i32>) -> bool {
    ask(c::PMPI_Comm_rank, handle(comm)) == root.get()
}

/// How many sources and destinations this rank has.
fn degrees(comm: Comm) -> [i32; 2] {
    let (mut sources, mut destinations, mut weighted) = (0, 0, 0);
    match ask(c::PMPI_Topo_test, comm) {
        abi::MPI_CART => [2 * ask(c::PMPI_Cartdim_get, comm); 2],
        abi::MPI_GRAPH => {
            // SAFETY: it writes one integer.
            unsafe { c::PMPI_Graph_neighbors_count(comm, ask(c::PMPI_Comm_rank, comm), &mut sources) };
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

pub fn peer_types(types: Ref<i32>, comm: Ref<i32>) -> Handles<Datatype> {
    let comm = handle(comm);
    let is_inter = ask(c::PMPI_Comm_test_inter, comm) != 0;
    Handles::first(types, ask(if is_inter { c::PMPI_Comm_remote_size } else { c::PMPI_Comm_size }, comm))
}

pub fn send_types(types: Ref<i32>, sendbuf: impl Choice, comm: Ref<i32>) -> Handles<Datatype> {
    if address(sendbuf).addr() == abi::MPI_IN_PLACE {
        Handles::first(types, 0)
    } else {
        peer_types(types, comm)
    }
}

pub fn source_types(types: Ref<i32>, comm: Ref<i32>) -> Handles<Datatype> {
    Handles::first(types, degrees(handle(comm))[0])
}

pub fn destination_types(types: Ref<i32>, comm: Ref<i32>) -> Handles<Datatype> {
    Handles::first(types, degrees(handle(comm))[1])
}

pub fn infos(infos: Ref<i32>, count: Ref<i32>, root: Ref<i32>, comm: Ref<i32>) -> Handles<Info> {
    Handles::first(infos, if is_root(root, comm) { count.get() } else { 0 })
}
