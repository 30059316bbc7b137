/* The steps that several programs time. */
#include "harness.h"

/* There and back once; `last` indexes the final double that the message carries. */
static inline void round_trip(int count, MPI_Datatype type, long last) {
    out[0] = out[last] = ++stamp;
    if (rank == 0) MPI_Send(out, count, type, 1, 0, WORLD);
    MPI_Recv(in, count, type, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(out, count, type, 0, 0, WORLD);
    expect(in[0] == stamp && in[last] == stamp);
}

static inline void pingpong(long bytes) { round_trip(bytes / 8, MPI_DOUBLE, bytes / 8 - 1); }

static inline void barrier(long unused) {
    (void)unused;
    MPI_Barrier(WORLD);
}

static long block, sent; /* doubles in one block of the latest step, and in all that it sent */

/* Starts a step that sends some blocks, by writing `stamp + rank` at both ends of each. */
static inline void mark(long blocks, long bytes) {
    double value = ++stamp + rank;
    block = bytes / 8, sent = blocks * block;
    for (long i = 0; i < blocks; i++) out[i * block] = out[(i + 1) * block - 1] = value;
}

static inline void expect_block(long index, double value) {
    expect(in[index * block] == value && in[(index + 1) * block - 1] == value);
}

static inline void expect_block_of_each(void) {
    for (int peer = 0; peer < size; peer++) expect_block(peer, stamp + peer);
}

static inline void expect_sum(int ranks) { expect_block(0, stamp * ranks + ranks * (ranks - 1) / 2); }

static inline int root(void) { return (long)stamp % size; }

static inline void bcast(long bytes) {
    mark(1, bytes);
    MPI_Bcast(rank == root() ? out : in, block, MPI_DOUBLE, root(), WORLD);
    if (rank != root()) expect_block(0, stamp + root());
}

static inline void allreduce(long bytes) {
    mark(1, bytes);
    MPI_Allreduce(out, in, block, MPI_DOUBLE, MPI_SUM, WORLD);
    expect_sum(size);
}

static inline void iallreduce(long bytes) {
    MPI_Request request;
    mark(1, bytes);
    MPI_Iallreduce(out, in, block, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_sum(size);
}

static inline void alltoall(long bytes) {
    mark(size, bytes);
    MPI_Alltoall(out, block, MPI_DOUBLE, in, block, MPI_DOUBLE, WORLD);
    expect_block_of_each();
}

/* The ranks at distances 1, 2 and 4 on a ring: above this one on even sides, and below it on odd ones. */
static inline int neighbor(int side) {
    return (rank + 4 * size + (side % 2 ? -1 : 1) * (1 << side / 2)) % size;
}

static inline void exchange_halos(int sides, long bytes) {
    MPI_Request requests[12];
    mark(sides, bytes);
    for (int side = 0; side < sides; side++)
        MPI_Irecv(in + side * block, block, MPI_DOUBLE, neighbor(side), side ^ 1, WORLD, &requests[side]);
    for (int side = 0; side < sides; side++)
        MPI_Isend(out + side * block, block, MPI_DOUBLE, neighbor(side), side, WORLD,
                  &requests[sides + side]);
    MPI_Waitall(2 * sides, requests, MPI_STATUSES_IGNORE);
    for (int side = 0; side < sides; side++) expect_block(side, stamp + neighbor(side));
}

/* One long on each rank, which is 0. */
static inline void make_window(long unused) {
    (void)unused;
    long *cell;
    MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, WORLD, &cell, &window);
    *cell = 0;
    MPI_Win_lock_all(0, window);
    MPI_Win_sync(window);
    is_locked = 1;
}
