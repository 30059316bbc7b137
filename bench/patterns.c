/* Ways of using MPI that the gauge leaves out: wildcards, late receives, many ranks, odd buffers. */
#define BUFFER_BYTES MIB
#include "steps.h"

enum { DEPTH = 1024 };

static void wildcard_pingpong(long tag) {
    MPI_Status status;
    out[0] = ++stamp;
    if (rank == 0) MPI_Send(out, 1, MPI_DOUBLE, 1, tag, WORLD);
    MPI_Recv(in, 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    if (rank == 1) MPI_Send(out, 1, MPI_DOUBLE, 0, tag, WORLD);
    expect(in[0] == stamp && status.MPI_SOURCE == 1 - rank && status.MPI_TAG == tag);
}

/* Rank 0 answers whoever asks, as the head of a task farm does. */
static void wildcard_farm(long tag) {
    MPI_Status status;
    for (int served = 1; rank == 0 && served < size; served++) {
        MPI_Probe(MPI_ANY_SOURCE, tag, WORLD, &status);
        MPI_Recv(in, 1, MPI_DOUBLE, status.MPI_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(in, 1, MPI_DOUBLE, status.MPI_SOURCE, tag, WORLD);
    }
    if (rank == 0) return;
    out[0] = ++stamp + rank;
    MPI_Sendrecv(out, 1, MPI_DOUBLE, 0, tag, in, 1, MPI_DOUBLE, 0, tag, WORLD, MPI_STATUS_IGNORE);
    expect(in[0] == out[0]);
}

/* Every message has arrived before the first is asked for. */
static void receive_late(long bytes, int source, int reversed) {
    static MPI_Request requests[DEPTH];
    long count = bytes / 8;
    ++stamp;
    for (int i = 0; rank == 0 && i < DEPTH; i++) {
        out[i * count] = stamp + i;
        MPI_Isend(out + i * count, count, MPI_DOUBLE, 1, i, WORLD, &requests[i]);
    }
    if (rank == 0) MPI_Send(NULL, 0, MPI_BYTE, 1, DEPTH, WORLD);
    else MPI_Recv(NULL, 0, MPI_BYTE, 0, DEPTH, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; rank == 1 && i < DEPTH; i++) {
        int tag = reversed ? DEPTH - 1 - i : i;
        MPI_Recv(in, count, MPI_DOUBLE, source, tag, WORLD, MPI_STATUS_IGNORE);
        expect(in[0] == stamp + tag);
    }
    if (rank == 0) MPI_Waitall(DEPTH, requests, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD);
}

static void late_in_order(long bytes) { receive_late(bytes, 0, 0); }

static void late_reversed(long bytes) { receive_late(bytes, 0, 1); }

static void late_wildcard(long bytes) { receive_late(bytes, MPI_ANY_SOURCE, 1); }

/* The harness's buffers begin on a page, and a program's seldom do. */
static void use_malloc(long bytes) {
    out = memset(malloc(bytes), 1, bytes);
    in = memset(malloc(bytes), 1, bytes);
}

static const struct Case CASES[] = {
    {"wildcard-latency-8B", 2, wildcard_pingpong, 7, 2},
    {"wildcard-farm8", 8, wildcard_farm, 7, 7},
    {"wildcard-unexpected", 2, late_wildcard, 8, DEPTH},
    {"unexpected-in-order-8B", 2, late_in_order, 8, DEPTH},
    {"unexpected-in-order-1KiB", 2, late_in_order, KIB, DEPTH},
    {"unexpected-reversed-8B", 2, late_reversed, 8, DEPTH},
    {"malloc-latency-1KiB", 2, pingpong, KIB, 2, use_malloc},
    {"malloc-latency-64KiB", 2, pingpong, 64 * KIB, 2, use_malloc},
    {"malloc-latency-4MiB", 2, pingpong, 4 * MIB, 2, use_malloc},
    {"crowd64-barrier", 64, barrier, 0, 1},
    {"crowd64-allreduce-8B", 64, allreduce, 8, 1},
    {"crowd64-allreduce-64KiB", 64, allreduce, 64 * KIB, 1},
    {"crowd64-alltoall-8B", 64, alltoall, 8, 1},
    {"crowd64-alltoall-1KiB", 64, alltoall, KIB, 1},
};

int main(int argc, char **argv) { return run(CASES, LENGTH(CASES), argc, argv); }
