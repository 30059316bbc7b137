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

static inline void allreduce(long bytes) {
    long count = bytes / 8;
    out[0] = out[count - 1] = ++stamp;
    MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD);
    expect(in[0] == stamp * size && in[count - 1] == stamp * size);
}

static inline void alltoall(long bytes) {
    long count = bytes / 8;
    ++stamp;
    for (int peer = 0; peer < size; peer++) out[peer * count] = stamp + rank;
    MPI_Alltoall(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, WORLD);
    for (int peer = 0; peer < size; peer++) expect(in[peer * count] == stamp + peer);
}
