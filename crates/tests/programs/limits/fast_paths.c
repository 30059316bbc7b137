/* Takes each fast path many times, for callgrind to count the instructions that rank 0 spends in `counted`.
 * Rank 0 prints the path's name for each such call.
 * Ranks: custom */
#include "check.h"
#include <sched.h>

enum { TURNS = 40, KIB = 1024 / sizeof(long) };

static long out[2 * KIB], in[2 * KIB];
static MPI_Win window;
static MPI_Datatype column;

static void pass(int sender, int count, MPI_Datatype type) {
    if (rank == sender) MPI_Send(out, count, type, !rank, 0, WORLD);
    else MPI_Recv(in, count, type, sender, 0, WORLD, MPI_STATUS_IGNORE);
}

static void send_8(void) { pass(0, 1, MPI_LONG); }
static void recv_8(void) { pass(1, 1, MPI_LONG); }
static void send_1024(void) { pass(0, KIB, MPI_LONG); }
static void recv_1024(void) { pass(1, KIB, MPI_LONG); }
static void send_column(void) { pass(0, 1, column); }
static void barrier(void) { MPI_Barrier(WORLD); }
static void allreduce(void) { MPI_Allreduce(out, in, 1, MPI_LONG, MPI_SUM, WORLD); }
static void bcast(void) { MPI_Bcast(out, 1, MPI_LONG, 0, WORLD); }
static void reduce(void) { MPI_Reduce(out, in, 1, MPI_LONG, MPI_SUM, 0, WORLD); }
static void allgather(void) { MPI_Allgather(out, 1, MPI_LONG, in, 1, MPI_LONG, WORLD); }
static void gatherv(void) {
    MPI_Gatherv(out, 1, MPI_LONG, in, (int[]){1, 1}, (int[]){0, 1}, MPI_LONG, 0, WORLD);
}
static void empty_bcast(void) { MPI_Bcast(out, 0, MPI_LONG, 0, WORLD); }

static void empty_alltoallv(void) {
    int none[2] = {0};
    MPI_Alltoallv(out, none, none, MPI_LONG, in, none, none, MPI_LONG, WORLD);
}

/* Each length has a plan of its own, which is kept. */
static void bcast_of_24_lengths(void) {
    static int turn;
    MPI_Bcast(out, 1 + turn++ % 24, MPI_BYTE, 0, WORLD);
}

static void irecv_isend_waitall(void) {
    MPI_Request requests[2];
    MPI_Irecv(in, 1, MPI_LONG, !rank, 0, WORLD, &requests[0]);
    MPI_Isend(out, 1, MPI_LONG, !rank, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void sendrecv(void) {
    MPI_Sendrecv(out, 1, MPI_LONG, !rank, 0, in, 1, MPI_LONG, !rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static void iallreduce_wait(void) {
    MPI_Request request;
    MPI_Iallreduce(out, in, 1, MPI_LONG, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void pack_unpack(void) {
    MPI_Pack(out, 1, MPI_LONG, in, sizeof in, &(int){0}, WORLD);
    MPI_Unpack(in, sizeof in, &(int){0}, out, 1, MPI_LONG, WORLD);
}

static void fetch_add(void) { MPI_Fetch_and_op(out, in, MPI_LONG, !rank, 1, MPI_SUM, window); }

static void put_flush(void) {
    MPI_Put(out, 1, MPI_LONG, !rank, 1, 1, MPI_LONG, window);
    MPI_Win_flush(!rank, window);
}

#define NAMED(function) {#function, function}
static const struct {
    const char *name;
    void (*take)(void);
} PATHS[] = {
    NAMED(send_8),          NAMED(recv_8),
    NAMED(send_1024),       NAMED(recv_1024),
    NAMED(send_column),     NAMED(sendrecv),
    NAMED(barrier),         NAMED(irecv_isend_waitall),
    NAMED(allreduce),       NAMED(put_flush),
    NAMED(iallreduce_wait), NAMED(pack_unpack),
    NAMED(fetch_add),       NAMED(bcast),
    NAMED(reduce),          NAMED(allgather),
    NAMED(gatherv),         NAMED(bcast_of_24_lengths),
    NAMED(empty_bcast),     NAMED(empty_alltoallv),
};

__attribute__((noinline)) void counted(void (*take)(void)) { take(); }

/* Lets rank 1 go first. It uses no MPI call, which would take rank 1's message out of the ring. */
static void line_up(atomic_long *turn) {
    static long turns;
    while (*turn != turns + rank) sched_yield();
    ++*turn;
    turns += 2;
    while (*turn < turns) sched_yield();
}

int main(void) {
    atomic_long *turn;
    start();
    column = committed(GET(MPI_Datatype, MPI_Type_vector, KIB, 1, 2, MPI_LONG));
    MPI_Win_allocate_shared(2 * sizeof(long), sizeof(long), MPI_INFO_NULL, WORLD, &turn, &window);
    *turn = 0;
    MPI_Win_shared_query(window, 0, &(MPI_Aint){0}, &(int){0}, &turn);
    MPI_Win_lock_all(0, window);
    MPI_Barrier(WORLD);
    FOR(path, LENGTH(PATHS))
        FOR(i, TURNS) {
            if (rank == 0) puts(PATHS[path].name);
            line_up(turn);
            counted(PATHS[path].take);
        }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Type_free(&column);
    return MPI_Finalize();
}
