/* A random mix of the calls that a time-independent trace can hold. All ranks draw the same numbers.
 *
 *   recorded SEED KINDS
 *
 * KINDS has a letter for each kind of step to draw from; see `steps`.
 * Ranks: custom */
#include <assert.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifndef SIMGRID
#include <tutti_sim.h>
#endif

enum { STEPS = 24, MAX_RANKS = 16, LONGEST = 20000, COMMS = 4 };

static uint64_t state;
static int world_rank, world_size;
static MPI_Comm comms[COMMS];
static double out[MAX_RANKS * LONGEST], in[MAX_RANKS * LONGEST], buffer[(STEPS + 1) * LONGEST];

/* The communicator of this step. */
static MPI_Comm comm;
static int rank, size, next, previous;

static int draw(int limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int)((state >> 33) % (unsigned)limit);
}

static int draw_count(void) {
    int limit = (int[]){4, 200, 3000, LONGEST}[draw(4)];
    return 1 + draw(limit - 1);
}

static void work(void) {
    double flops = 1000.0 * draw(300) * (world_rank % 3);
    TUTTI_FLOPS(flops) {}
}

static void rest(void) {
    int who = draw(world_size), span = draw(200);
    if (world_rank == who) usleep(span);
}

/* Neighbours pair up, so that any mode is safe. */
static void pairs(void) {
    int count = draw_count(), tag = draw(3), other = rank ^ 1;
    if (other >= size) return;
    if (rank % 2) MPI_Recv(in, LONGEST, MPI_DOUBLE, other, tag, comm, MPI_STATUS_IGNORE);
    else MPI_Send(out, count, MPI_DOUBLE, other, tag, comm);
}

static void ring(void) {
    int count = draw_count(), order = draw(3);
    MPI_Request requests[4];
    MPI_Irecv(in, count, MPI_DOUBLE, previous, 0, comm, &requests[0]);
    MPI_Irecv(in + LONGEST, count, MPI_INT, next, 1, comm, &requests[1]);
    MPI_Isend(out, count, MPI_DOUBLE, next, 0, comm, &requests[2]);
    MPI_Isend(out, count, MPI_INT, previous, 1, comm, &requests[3]);
    work();
    if (order == 0) MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; order && i < 4; i++) MPI_Wait(&requests[order == 1 ? i : 3 - i], MPI_STATUS_IGNORE);
}

/* A derived type, with nothing beyond the ends. */
static void shift(void) {
    MPI_Datatype column;
    MPI_Type_vector(draw_count(), 1, 2, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    MPI_Sendrecv(out, 1, column, next > rank ? next : MPI_PROC_NULL, 5, in, 1, column,
                 previous < rank ? previous : MPI_PROC_NULL, 5, comm, MPI_STATUS_IGNORE);
    MPI_Type_free(&column);
}

/* The barrier keeps later messages from the wildcards. */
static void wildcards(void) {
    int count = draw_count(), is_blocking = draw(2);
    MPI_Request requests[MAX_RANKS];
    work();
    if (rank > 0) MPI_Send(out, count, MPI_DOUBLE, 0, 100 + rank, comm);
    for (int i = 1; rank == 0 && i < size; i++) {
        if (is_blocking)
            MPI_Recv(in, LONGEST, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        else
            MPI_Irecv(in + i * LONGEST, LONGEST, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm,
                      &requests[i - 1]);
    }
    for (int i = 1, index; rank == 0 && !is_blocking && i < size; i++)
        MPI_Waitany(size - 1, requests, &index, MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
}

/* Requests with one name that end out of order, one tag on two communicators, and each mode and fate of a
 * request. */
static void requests(void) {
    int count = draw_count(), after = (world_rank + 1) % world_size,
        before = (world_rank + world_size - 1) % world_size;
    MPI_Request never, first, second, other, persistent, freed;
    MPI_Irecv(in, 1, MPI_INT, previous, 77, comm, &never);
    MPI_Irecv(in + LONGEST, LONGEST, MPI_DOUBLE, before, 3, comms[0], &first);
    MPI_Irecv(in + 2 * LONGEST, 1, MPI_DOUBLE, before, 3, comms[0], &second);
    MPI_Irecv(in + 3 * LONGEST, count, MPI_DOUBLE, before, 3, comms[1], &other);
    MPI_Ssend_init(out, count, MPI_DOUBLE, after, 3, comms[1], &persistent);
    MPI_Start(&persistent);
    MPI_Bsend(out, LONGEST, MPI_DOUBLE, after, 3, comms[0]);
    MPI_Isend(out, 1, MPI_DOUBLE, after, 3, comms[0], &freed);
    MPI_Request_free(&freed);
    MPI_Wait(&second, MPI_STATUS_IGNORE);
    work();
    MPI_Wait(&persistent, MPI_STATUS_IGNORE);
    MPI_Request_free(&persistent);
    MPI_Cancel(&never);
    MPI_Waitall(3, (MPI_Request[]){never, first, other}, MPI_STATUSES_IGNORE);
}

static void keep_left(void *left, void *right, int *count, MPI_Datatype *type) {
    (void)left, (void)right, (void)count, (void)type;
}

/* Calls the blocking or the nonblocking form. */
#define CALL(blocking, immediate, ...) \
    (request ? MPI_##immediate(__VA_ARGS__, comm, request) : MPI_##blocking(__VA_ARGS__, comm))

static void collective(MPI_Request *request) {
    int count = draw_count(), root = draw(MAX_RANKS) % size, counts[MAX_RANKS], places[MAX_RANKS],
        both[MAX_RANKS];
    for (int i = 0; i < size; i++)
        counts[i] = count * (i % 3) / 2, places[i] = i * LONGEST, both[i] = count * ((i + rank) % 3) / 2;
    MPI_Datatype type = (MPI_Datatype[]){MPI_DOUBLE, MPI_INT, MPI_FLOAT}[draw(3)];
    MPI_Op op = draw(2) ? MPI_SUM : MPI_MAX;
    const void *from = draw(3) ? out : MPI_IN_PLACE;
    switch (draw(16)) {
    case 0:
        request ? MPI_Ibarrier(comm, request) : MPI_Barrier(comm);
        break;
    case 1:
        CALL(Bcast, Ibcast, in, count, type, root);
        break;
    case 2:
        CALL(Gather, Igather, rank == root ? from : out, count, type, in, count, type, root);
        break;
    case 3:
        CALL(Gatherv, Igatherv, out, counts[rank], type, in, counts, places, type, root);
        break;
    case 4:
        CALL(Scatter, Iscatter, out, count, type, in, count, type, root);
        break;
    case 5:
        CALL(Scatterv, Iscatterv, out, counts, places, type, in, counts[rank], type, root);
        break;
    case 6:
        CALL(Allgather, Iallgather, from, count, type, in, count, type);
        break;
    case 7:
        CALL(Allgatherv, Iallgatherv, out, counts[rank], type, in, counts, places, type);
        break;
    case 8:
        CALL(Alltoall, Ialltoall, from, count, type, in, count, type);
        break;
    case 9:
        CALL(Alltoallv, Ialltoallv, from, both, places, type, in, both, places, type);
        break;
    case 10:
        CALL(Reduce, Ireduce, out, in, count, type, op, root);
        break;
    case 11:
        CALL(Allreduce, Iallreduce, from, in, count, type, op);
        break;
    case 12:
        CALL(Reduce_scatter, Ireduce_scatter, out, in, counts, type, op);
        break;
    case 13:
        CALL(Reduce_scatter_block, Ireduce_scatter_block, out, in, count, type, op);
        break;
    case 14:
        CALL(Scan, Iscan, out, in, count, type, op);
        break;
    case 15:
        CALL(Exscan, Iexscan, out, in, count, type, op);
        break;
    }
}

static void blocking(void) { collective(NULL); }

static void immediate(void) {
    MPI_Request request;
    collective(&request);
    work();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void users_operation(void) {
    MPI_Op op;
    MPI_Datatype triple;
    MPI_Op_create(keep_left, 0, &op);
    MPI_Type_contiguous(3, MPI_DOUBLE, &triple);
    MPI_Type_commit(&triple);
    MPI_Allreduce(out, in, draw_count(), triple, op, comm);
    MPI_Type_free(&triple);
    MPI_Op_free(&op);
}

static void constructors(void) {
    MPI_Comm grid, host;
    MPI_Cart_create(comm, 1, &size, (int[]){draw(2)}, 0, &grid);
    int count = draw_count();
    MPI_Neighbor_alltoall(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, grid);
    MPI_Comm_split_type(grid, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Barrier(host);
    MPI_Comm_free(&host);
    MPI_Comm_free(&grid);
}

static const struct {
    char letter;
    void (*run)(void);
} steps[] = {
    {'w', work},         {'z', rest},     {'p', pairs},    {'r', ring},      {'s', shift},
    {'*', wildcards},    {'q', requests}, {'c', blocking}, {'i', immediate}, {'u', users_operation},
    {'n', constructors},
};

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    assert(argc == 3 && world_size <= MAX_RANKS);
    state = (uint64_t)atoi(argv[1]);
    MPI_Buffer_attach(buffer, sizeof buffer);
    int kinds = (int)strlen(argv[2]), used = 1;
    comms[0] = MPI_COMM_WORLD;
    if (strchr(argv[2], 'q')) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[used++]);
        MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &comms[used++]);
        MPI_Comm_split(MPI_COMM_WORLD, world_rank == 1, -world_rank, &comms[used++]);
    }
    for (int step = 0; step < STEPS; step++) {
        comm = comms[draw(used)];
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        next = (rank + 1) % size, previous = (rank + size - 1) % size;
        char letter = argv[2][draw(kinds)];
        for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
            if (steps[i].letter == letter) steps[i].run();
    }
    return MPI_Finalize();
}
