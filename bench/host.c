/* The cases for a whole host, with a rank on every core. They run on two ranks or more. */
#define BUFFER_BYTES ((size > 16 ? size : 16) * MIB)
#include "steps.h"

enum { LONG_BYTES = 32 * KIB };

static int *counts, *offsets;

static void reduce(long bytes) {
    mark(1, bytes);
    MPI_Reduce(out, in, block, MPI_DOUBLE, MPI_SUM, root(), WORLD);
    if (rank == root()) expect_sum(size);
}

/* Offsets, and then the total. */
static void scan(long bytes) {
    mark(1, bytes);
    MPI_Scan(out, in, block, MPI_DOUBLE, MPI_SUM, WORLD);
    expect_sum(rank + 1);
    MPI_Bcast(in, 1, MPI_DOUBLE, size - 1, WORLD);
    block = 1;
    expect_sum(size);
}

static void reduce_scatter(long bytes) {
    mark(size, bytes);
    MPI_Reduce_scatter_block(out, in, block, MPI_DOUBLE, MPI_SUM, WORLD);
    expect_sum(size);
}

static void gatherv(long bytes) {
    mark(1, bytes);
    MPI_Gatherv(out, block, MPI_DOUBLE, in, counts, offsets, MPI_DOUBLE, root(), WORLD);
    if (rank == root()) expect_block_of_each();
}

static void scatter(long bytes) {
    mark(size, bytes);
    MPI_Scatter(out, block, MPI_DOUBLE, in, block, MPI_DOUBLE, root(), WORLD);
    expect_block(0, stamp + root());
}

static void allgather(long bytes) {
    mark(1, bytes);
    MPI_Allgather(out, block, MPI_DOUBLE, in, block, MPI_DOUBLE, WORLD);
    expect_block_of_each();
}

static void alltoallv(long bytes) {
    mark(size, bytes);
    MPI_Alltoallv(out, counts, offsets, MPI_DOUBLE, in, counts, offsets, MPI_DOUBLE, WORLD);
    expect_block_of_each();
}

/* Six neighbours, as in a 3-D stencil. */
static void halo(long bytes) { exchange_halos(6, bytes); }

static void pairs(long bytes) {
    int peer = rank ^ 1;
    mark(1, bytes);
    if (peer == size) return;
    if (rank < peer) MPI_Send(out, block, MPI_DOUBLE, peer, 0, WORLD);
    MPI_Recv(in, block, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank > peer) MPI_Send(out, block, MPI_DOUBLE, peer, 0, WORLD);
    expect_block(0, stamp + peer);
}

/* Workers ask one manager, which answers whoever comes first. */
static void manager(long bytes) {
    MPI_Status status;
    mark(1, bytes);
    for (int served = 1; rank == 0 && served < size; served++) {
        MPI_Recv(in, block, MPI_DOUBLE, MPI_ANY_SOURCE, 0, WORLD, &status);
        MPI_Send(in, block, MPI_DOUBLE, status.MPI_SOURCE, 0, WORLD);
    }
    if (rank == 0) return;
    MPI_Send(out, block, MPI_DOUBLE, 0, 0, WORLD);
    MPI_Recv(in, block, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    expect_block(0, stamp + rank);
}

static long last_ticket;

/* All ranks draw tickets from one counter. */
static void counter(long unused) {
    long one = 1, ticket;
    (void)unused;
    MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, 0, MPI_SUM, window);
    MPI_Win_flush(0, window);
    expect(ticket > last_ticket);
    last_ticket = ticket;
}

static void fence_put(long bytes) {
    mark(1, bytes);
    MPI_Win_fence(0, window);
    MPI_Put(out, block, MPI_DOUBLE, neighbor(0), 0, block, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    expect_block(0, stamp + neighbor(1));
}

static void split(long unused) {
    MPI_Comm half;
    int ranks;
    (void)unused;
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Allreduce(&(int){1}, &ranks, 1, MPI_INT, MPI_SUM, half);
    expect(ranks == (size + 1 - rank % 2) / 2);
    MPI_Comm_free(&half);
}

/* In a batch every rank is the root equally often, unless that would take too long. */
static void prepare(long bytes) {
    effort = (struct Effort){.batches = 5, .steps = bytes > MIB ? 2 : size, .seconds = 0.003};
    sent = 0;
    counts = realloc(counts, 2 * size * sizeof *counts), offsets = counts + size;
    for (int peer = 0; peer < size; peer++) counts[peer] = bytes / 8, offsets[peer] = peer * counts[peer];
}

static void make_counter(long bytes) {
    prepare(bytes);
    make_window(bytes);
    last_ticket = -1;
}

static void create_window(long bytes) {
    prepare(bytes);
    MPI_Win_create(in, bytes > MIB ? bytes : MIB, 8, MPI_INFO_NULL, WORLD, &window);
}

/* Before a long step each rank rewrites all that it sends, as a solver does, and the ranks line up. Neither
 * is timed, and the step lasts until its slowest rank is done. */
static double time_by_length(const struct Case *c, long bytes, long steps) {
    if (bytes < LONG_BYTES) return back_to_back(c, bytes, steps);
    double seconds = 0;
    for (long i = 0; i < steps; i++) {
        double value = stamp + 1 + rank;
        for (long k = 0; k < sent; k++) out[k] = value;
        line_up();
        seconds += back_to_back(c, bytes, 1);
    }
    return seconds;
}

/* clang-format off */
#define ROW(name, step, bytes, prepare) {name, 2, step, bytes, 1, prepare, .time = time_by_length}
#define SHORT(name, step) ROW(name "-8B", step, 8, prepare)
#define AT(name, step, n, unit) ROW(name "-" #n #unit "iB", step, n * unit##IB, prepare)
#define TWO_SIZES(name, step) SHORT(name, step), AT(name, step, 32, K)
#define THREE_SIZES(name, step) TWO_SIZES(name, step), AT(name, step, 1, M)
#define FOUR_SIZES(name, step) SHORT(name, step), AT(name, step, 1, K), AT(name, step, 32, K), AT(name, step, 1, M)

static const struct Case CASES[] = {
    SHORT("barrier", barrier),
    FOUR_SIZES("bcast", bcast), AT("bcast", bcast, 16, M),
    FOUR_SIZES("reduce", reduce),
    FOUR_SIZES("allreduce", allreduce), AT("allreduce", allreduce, 16, M),
    TWO_SIZES("iallreduce", iallreduce),
    TWO_SIZES("scan", scan),
    TWO_SIZES("reduce-scatter", reduce_scatter),
    THREE_SIZES("gatherv", gatherv),
    THREE_SIZES("scatter", scatter),
    FOUR_SIZES("allgather", allgather),
    FOUR_SIZES("alltoall", alltoall),
    TWO_SIZES("alltoallv", alltoallv),
    FOUR_SIZES("halo", halo),
    FOUR_SIZES("pairs", pairs),
    SHORT("manager", manager),
    ROW("counter-8B", counter, 8, make_counter),
    ROW("fence-put-8B", fence_put, 8, create_window),
    ROW("fence-put-32KiB", fence_put, 32 * KIB, create_window),
    ROW("fence-put-1MiB", fence_put, MIB, create_window),
    SHORT("split", split),
};
/* clang-format on */

int main(int argc, char **argv) { return run(CASES, LENGTH(CASES), argc, argv); }
