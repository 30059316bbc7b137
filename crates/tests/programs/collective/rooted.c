/* Broadcast, gather and scatter. Arguments that the standard ignores are passed as null.
 * Ranks: 1 2 5 */
#include "forms.h"

static Blocks blocks;

/* A buffer, count and type that count only where `used`. */
#define IF_USED(used, buffer, length) (used) ? (buffer) : NULL, (used) ? (length) : 0, TYPE_IF(used)
#define TYPE_IF(used) (used) ? MPI_INT : MPI_DATATYPE_NULL
#define ROOT_BLOCKS(buffer)                                            \
    is_root ? (buffer) : NULL, is_root ? ARRAY(blocks, counts) : NULL, \
        is_root ? ARRAY(blocks, offsets) : NULL, TYPE_IF(is_root)
#define STAYS (in_place && is_root)
#define LEAF_BLOCK(buffer, length) \
    STAYS     ? MPI_IN_PLACE       \
    : is_leaf ? (buffer)           \
              : NULL,              \
        is_leaf && !STAYS ? (length) : 0, TYPE_IF(is_leaf && !STAYS)

static void bcast(void) {
    if (is_root) fill(in, count, rank, 0);
    COLLECTIVE(Bcast, Ibcast, in, count, MPI_INT, root);
    if (is_root || is_leaf) IS_FILLED(in, count, root_id, 0);
    EQUAL(in[is_root || is_leaf ? count : 0], UNTOUCHED);
}

static void gather(void) {
    fill(STAYS ? in + me * count : out, count, rank, root_id);
    COLLECTIVE(Gather, Igather, LEAF_BLOCK(out, count), IF_USED(is_root, in, count), root);
    if (is_root)
        FOR(p, peers) IS_FILLED(in + p * count, count, peer[p], rank);
    EQUAL(in[peers * count], UNTOUCHED);
}

static void gatherv(void) {
    int length = length_between(rank, root_id);
    lay_out(&blocks, root_id);
    fill(STAYS ? in + blocks.offsets[me] : out, length, rank, root_id);
    COLLECTIVE(Gatherv, Igatherv, LEAF_BLOCK(out, length), ROOT_BLOCKS(in), root);
    if (is_root)
        FOR(p, peers) {
            IS_FILLED(in + blocks.offsets[p], blocks.counts[p], peer[p], rank);
            EQUAL(in[blocks.offsets[p] + blocks.counts[p]], UNTOUCHED);
        }
}

static void check_scattered(int length) {
    if (!is_leaf || STAYS) length = 0;
    IS_FILLED(in, length, root_id, rank);
    EQUAL(in[length], UNTOUCHED);
}

static void scatter(void) {
    if (is_root)
        FOR(p, peers) fill(out + p * count, count, rank, peer[p]);
    COLLECTIVE(Scatter, Iscatter, IF_USED(is_root, out, count), LEAF_BLOCK(in, count), root);
    check_scattered(count);
}

static void scatterv(void) {
    int length = length_between(rank, root_id);
    lay_out(&blocks, root_id);
    if (is_root)
        FOR(p, peers) fill(out + blocks.offsets[p], blocks.counts[p], rank, peer[p]);
    COLLECTIVE(Scatterv, Iscatterv, ROOT_BLOCKS(out), LEAF_BLOCK(in, length), root);
    check_scattered(length);
}

int main(void) {
    const Test tests[] = {TEST(bcast, ROOTED | NEVER_IN_PLACE), TEST(gather, ROOTED), TEST(gatherv, ROOTED),
                          TEST(scatter, ROOTED), TEST(scatterv, ROOTED)};
    return run_tests(tests, LENGTH(tests));
}
