/* Prints the microseconds that each rank takes for one pattern: costs PATTERN BYTES
 * Ranks: custom */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, bytes;
static char *out, *in;

static void send_to(int to) { MPI_Send(out, bytes, MPI_BYTE, to, 0, WORLD); }

static void receive_from(int from) { MPI_Recv(in, bytes, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE); }

/* Rank 1 sends so many messages to rank 0. */
static void one_way(int messages, int source, int pause) {
    for (int i = 0; i < messages; i++) {
        if (rank == 0) receive_from(source);
        else send_to(0), usleep(pause);
    }
}

/* Every rank sends to rank 0, which computes before it waits. */
static void incast(int pause) {
    MPI_Request requests[16];
    if (rank > 0) return send_to(0);
    for (int from = 1; from < size; from++) MPI_Irecv(in + from * bytes, bytes, MPI_BYTE, from, 0, WORLD, &requests[from - 1]);
    usleep(pause);
    MPI_Waitall(size - 1, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    const char *name = argv[1];
    bytes = atoi(argv[2]), out = calloc(size, bytes), in = calloc(size, bytes);
    if (!strcmp(name, "one")) one_way(1, 1, 0);
    if (!strcmp(name, "wildcard")) one_way(1, MPI_ANY_SOURCE, 0);
    if (!strcmp(name, "burst")) one_way(10, 1, 0);
    if (!strcmp(name, "spaced")) one_way(10, 1, 100);
    if (!strcmp(name, "incast")) incast(0);
    if (!strcmp(name, "overlap")) incast(1000);
    if (!strcmp(name, "exchange"))
        MPI_Sendrecv(out, bytes, MPI_BYTE, !rank, 0, in, bytes, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(name, "bcast")) MPI_Bcast(out, bytes, MPI_BYTE, 0, WORLD);
    if (!strcmp(name, "allreduce")) MPI_Allreduce(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD);
    if (!strcmp(name, "own")) MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, MPI_COMM_SELF);
    printf("%d %.1f\n", rank, MPI_Wtime() * 1e6);
    return MPI_Finalize();
}
