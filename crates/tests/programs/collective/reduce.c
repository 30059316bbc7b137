/* Reductions and scans, with a sum and with an operation whose order matters.
 * Ranks: 1 2 5 */
#include "forms.h"

#define SOURCE (in_place ? MPI_IN_PLACE : out)

/* Composes two maps x -> ax + b, with a in the high half and b in the low. */
static int compose(unsigned first, unsigned second) {
    unsigned a = first >> 16 | 1, c = second >> 16 | 1;
    return (a * c) << 16 | ((c * first + second) & 0xffff);
}

static void compose_all(void *first, void *second, int *length, MPI_Datatype *type) {
    EQUAL(*type, MPI_INT);
    FOR(i, *length) ((int *)second)[i] = compose(((int *)first)[i], ((int *)second)[i]);
}

/* Which of the two a form gets alternates, so that each algorithm meets both. */
static MPI_Op op(void) {
    static MPI_Op ordered;
    if (!ordered) MPI_Op_create(compose_all, false, &ordered);
    return (form + large) % 2 ? ordered : MPI_SUM;
}

static int operand(int from, int i) { return datum(from, 0, i) * 2654435761u >> 4; }

static void contribute(int length, bool stays) {
    FOR(i, length) (stays ? in : out)[i] = operand(rank, i);
}

/* `in` holds the elements from `first` on, reduced over the first `ranks` peers. */
static void check_reduced(int first, int length, int ranks) {
    bool sum = op() == MPI_SUM;
    FOR(i, length) {
        int result = operand(peer[0], first + i);
        for (int p = 1; p < ranks; p++)
            result =
                sum ? result + operand(peer[p], first + i) : compose(result, operand(peer[p], first + i));
        EQUAL(in[i], result);
    }
    if (!in_place) EQUAL(in[length], UNTOUCHED);
}

static void reduce(void) {
    contribute(count, in_place && is_root);
    COLLECTIVE(Reduce, Ireduce, is_root ? SOURCE : out, is_root ? in : NULL, count, MPI_INT, op(), root);
    if (is_root) check_reduced(0, count, peers);
}

static void allreduce(void) {
    contribute(count, in_place);
    COLLECTIVE(Allreduce, Iallreduce, SOURCE, in, count, MPI_INT, op());
    check_reduced(0, count, peers);
}

static void reduce_scatter_block(void) {
    /* Both sides of an intercommunicator must contribute the same total. */
    int length = inter ? (count + 3) / 4 * peers : count;
    contribute(length * size_of(comm), in_place);
    COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, SOURCE, in, length, MPI_INT, op());
    check_reduced(me * length, length, peers);
}

static void reduce_scatter(void) {
    static Blocks blocks;
    int ranks = size_of(comm), total = 2 * count, first = total * me * me / (ranks * ranks);
    FOR(r, ranks) {
        int length = total * (r + 1) * (r + 1) / (ranks * ranks) - total * r * r / (ranks * ranks);
        blocks.large_counts[r] = blocks.counts[r] = length;
    }
    in[blocks.counts[me]] = UNTOUCHED;
    contribute(total, in_place);
    COLLECTIVE(Reduce_scatter, Ireduce_scatter, SOURCE, in, ARRAY(blocks, counts), MPI_INT, op());
    check_reduced(first, blocks.counts[me], peers);
}

static void scan(void) {
    contribute(count, in_place);
    COLLECTIVE(Scan, Iscan, SOURCE, in, count, MPI_INT, op());
    check_reduced(0, count, me + 1);
}

static void exscan(void) {
    contribute(count, in_place);
    COLLECTIVE(Exscan, Iexscan, SOURCE, in, count, MPI_INT, op());
    if (me > 0) check_reduced(0, count, me);
}

int main(void) {
    const Test tests[] = {TEST(reduce, ROOTED),    TEST(allreduce, 0),     TEST(reduce_scatter_block, 0),
                          TEST(reduce_scatter, 0), TEST(scan, INTRA_ONLY), TEST(exscan, INTRA_ONLY)};
    return run_tests(tests, LENGTH(tests));
}
