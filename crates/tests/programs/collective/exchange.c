/* Gather-to-all and all-to-all. In place, the send arguments are null.
 * Ranks: 1 2 5 */
#include "forms.h"

static Blocks blocks;

#define SOURCE (in_place ? MPI_IN_PLACE : out)
#define SEND_TYPE (in_place ? MPI_DATATYPE_NULL : MPI_INT)
#define SENT(array) (in_place ? NULL : (array))

static void check_blocks(int addressee) {
    FOR(p, peers) {
        IS_FILLED(in + blocks.offsets[p], blocks.counts[p], peer[p], addressee);
        EQUAL(in[blocks.offsets[p] + blocks.counts[p]], UNTOUCHED);
    }
}

static void fill_blocks(void) {
    lay_out(&blocks, rank);
    FOR(p, peers) fill((in_place ? in : out) + blocks.offsets[p], blocks.counts[p], rank, peer[p]);
}

static void allgather(void) {
    fill(in_place ? in + me * count : out, count, rank, 0);
    COLLECTIVE(Allgather, Iallgather, SOURCE, in_place ? 0 : count, SEND_TYPE, in, count, MPI_INT);
    FOR(p, peers) IS_FILLED(in + p * count, count, peer[p], 0);
    EQUAL(in[peers * count], UNTOUCHED);
}

static void allgatherv(void) {
    int length = length_between(rank, 0);
    lay_out(&blocks, 0);
    fill(in_place ? in + blocks.offsets[me] : out, length, rank, 0);
    COLLECTIVE(Allgatherv, Iallgatherv, SOURCE, in_place ? 0 : length, SEND_TYPE, in, ARRAY(blocks, counts),
               ARRAY(blocks, offsets), MPI_INT);
    check_blocks(0);
}

static void alltoall(void) {
    FOR(p, peers) fill((in_place ? in : out) + p * count, count, rank, peer[p]);
    COLLECTIVE(Alltoall, Ialltoall, SOURCE, in_place ? 0 : count, SEND_TYPE, in, count, MPI_INT);
    FOR(p, peers) IS_FILLED(in + p * count, count, peer[p], rank);
    EQUAL(in[peers * count], UNTOUCHED);
}

static void alltoallv(void) {
    void *counts = ARRAY(blocks, counts), *offsets = ARRAY(blocks, offsets);
    fill_blocks();
    COLLECTIVE(Alltoallv, Ialltoallv, SOURCE, SENT(counts), SENT(offsets), SEND_TYPE, in, counts, offsets,
               MPI_INT);
    check_blocks(rank);
}

static void alltoallw(void) {
    void *counts = ARRAY(blocks, counts), *bytes = ARRAY(blocks, bytes);
    fill_blocks();
    COLLECTIVE(Alltoallw, Ialltoallw, SOURCE, SENT(counts), SENT(bytes), SENT(blocks.types), in, counts,
               bytes, blocks.types);
    check_blocks(rank);
}

int main(void) {
    const Test tests[] = {TEST(allgather, 0), TEST(allgatherv, 0), TEST(alltoall, 0), TEST(alltoallv, 0),
                          TEST(alltoallw, 0)};
    return run_tests(tests, LENGTH(tests));
}
