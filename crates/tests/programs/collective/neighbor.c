/* Neighbourhood collectives on a ring, an open line and both kinds of graph.
 * Ranks: 1 2 4 */
#include "forms.h"

/* Slot 0 faces the previous rank and slot 1 the next. A block arrives from the opposite slot, even when
 * both neighbours are the same rank. */
static Blocks blocks;

static void fill_slots(void) {
    FOR(slot, 2) fill(out + blocks.offsets[slot], count, rank, slot);
}

static void check_slots(const int *offsets, bool gathered) {
    FOR(slot, 2) {
        if (peer[slot] == MPI_PROC_NULL) EQUAL(in[offsets[slot]], UNTOUCHED);
        else IS_FILLED(in + offsets[slot], count, peer[slot], gathered ? 0 : !slot);
    }
}

static void prepare(int first, int second) {
    memset(in, UNTOUCHED, 2 * (count + 1) * sizeof *in);
    FOR(slot, 2) {
        blocks.large_counts[slot] = blocks.counts[slot] = count;
        blocks.large_offsets[slot] = blocks.offsets[slot] = slot ? second : first;
        blocks.large_bytes[slot] = blocks.offsets[slot] * sizeof(int);
        blocks.types[slot] = MPI_INT;
    }
}

static void allgather(void) {
    prepare(0, count);
    fill(out, count, rank, 0);
    COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, out, count, MPI_INT, in, count, MPI_INT);
    check_slots(blocks.offsets, true);
}

static void allgatherv(void) {
    prepare(count + 1, 0);
    fill(out, count, rank, 0);
    COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, out, count, MPI_INT, in, ARRAY(blocks, counts),
               ARRAY(blocks, offsets), MPI_INT);
    check_slots(blocks.offsets, true);
}

static void alltoall(void) {
    prepare(0, count);
    fill_slots();
    COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, out, count, MPI_INT, in, count, MPI_INT);
    check_slots(blocks.offsets, false);
}

static void alltoallv(void) {
    void *counts = ARRAY(blocks, counts), *offsets = ARRAY(blocks, offsets);
    prepare(count + 1, 0);
    fill_slots();
    COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, out, counts, offsets, MPI_INT, in, counts, offsets,
               MPI_INT);
    check_slots(blocks.offsets, false);
}

static void alltoallw(void) {
    void *counts = ARRAY(blocks, counts);
    prepare(count + 1, 0);
    fill_slots();
    COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, out, counts, blocks.large_bytes, blocks.types, in,
               counts, blocks.large_bytes, blocks.types);
    check_slots(blocks.offsets, false);
}

static void run_on(MPI_Comm topology, int before, int after) {
    const Test tests[] = {TEST(allgather, NEVER_IN_PLACE), TEST(allgatherv, NEVER_IN_PLACE),
                          TEST(alltoall, NEVER_IN_PLACE), TEST(alltoallv, NEVER_IN_PLACE),
                          TEST(alltoallw, NEVER_IN_PLACE)};
    comm = topology, peer[0] = before, peer[1] = after;
    FOR(t, LENGTH(tests)) run_forms(&tests[t]);
    MPI_Comm_free(&comm);
}

int main(void) {
    start();
    int before = previous_rank(), after = next_rank(), ends[MOST_PEERS], edges[2 * MOST_PEERS];
    run_on(GET(MPI_Comm, MPI_Cart_create, WORLD, 1, &size, INTS(true), false), before, after);
    run_on(GET(MPI_Comm, MPI_Cart_create, WORLD, 1, &size, INTS(false), false), rank ? before : MPI_PROC_NULL,
           after ? after : MPI_PROC_NULL);
    if (size > 2) { /* a graph has no directions to tell repeated edges apart */
        FOR(r, size)
            ends[r] = 2 * r + 2, edges[2 * r] = (r + size - 1) % size, edges[2 * r + 1] = (r + 1) % size;
        run_on(GET(MPI_Comm, MPI_Graph_create, WORLD, size, ends, edges, false), before, after);
        run_on(GET(MPI_Comm, MPI_Dist_graph_create_adjacent, WORLD, 2, INTS(before, after), INTS(1, 1), 2,
                   INTS(before, after), INTS(1, 1), MPI_INFO_NULL, false),
               before, after);
    }
    return MPI_Finalize();
}
