/* Calls that go on while another thread has the library's lock. None of them waits, since a sleep takes that
 * lock. */
#pragma once
#include "../pt2pt/shards.h"
#include "../stall.h"

enum { LONG = 30000, WINDOWS = 3 };

static MPI_Comm comm;
static MPI_Op op;
static MPI_Win win;
static MPI_Aint bases[2];
static MPI_Group other;
static int *values, *memory;

static void *hold_lock(void *unused) {
    MPI_Comm_get_name(WORLD, trap, &(int){0});
    return unused;
}

static pthread_t holder;

static void begin_stall(void) {
    if (rank != 0) return;
    set_trap(), pthread_create(&holder, NULL, hold_lock, NULL);
    while (!is_stalled && !has_stalled) sched_yield();
}

static void end_stall(void) {
    if (rank != 0) return;
    turns += TURNS_TO_PASS;
    pthread_join(holder, NULL);
}

static void test_until_done(MPI_Request request) {
    while (!is_done(&request)) sched_yield();
}

static void buffered_sends(void) {
    begin_stall();
    if (rank == 0) {
        MPI_Bsend(values, 1, MPI_INT, 1, 0, comm), MPI_Bsend(values, LONG, MPI_INT, 1, 0, comm);
        test_until_done(GET(MPI_Request, MPI_Ibsend, values, LONG, MPI_INT, 1, 0, comm));
    }
    end_stall();
    int *room = sequence(LONG, -1);
    FOR(i, rank == 1 ? 3 : 0) {
        MPI_Recv(room, LONG, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        IS_SEQUENCE(room, i ? LONG : 1, 0);
    }
    free(room);
}

static void add(void *in, void *inout, int *len, MPI_Datatype *type) {
    EQUAL(*type, MPI_INT);
    FOR(i, *len) ((int *)inout)[i] += ((int *)in)[i];
}

static void reductions(void) {
    int sums[2], packed[2], position = 0;
    begin_stall();
    test_until_done(GET(MPI_Request, MPI_Iallreduce, INTS(rank, 5), sums, 2, MPI_INT, op, comm));
    MPI_Reduce_local(INTS(1, 1), sums, 2, MPI_INT, MPI_SUM);
    MPI_Pack(sums, 2, MPI_INT, packed, sizeof packed, &position, comm);
    MPI_Unpack(packed, sizeof packed, &(int){sizeof(int)}, sums, 1, MPI_INT, comm);
    end_stall();
    HOLDS(packed, 2, 11);
    EQUAL(sums[0], 11);
}

static void accesses(void) {
    MPI_Win_lock_all(0, win);
    begin_stall();
    FOR(i, rank == 0 ? 12 : 0) {
        MPI_Put(values + attempt, 1, MPI_INT, 1, bases[1] + (1 + i) * sizeof(int), 1, MPI_INT, win);
        MPI_Accumulate(values + attempt, 1, MPI_INT, 1, bases[1], 1, MPI_INT, MPI_REPLACE, win);
    }
    end_stall();
    MPI_Win_unlock_all(win), MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    FOR(i, rank == 1 ? 13 : 0) EQUAL(memory[i], attempt);
    MPI_Win_unlock(rank, win), MPI_Barrier(WORLD);
}

/* Rank 0 executes the other's commands, and answers them. */
static void exposure(void) {
    int before = attempt;
    if (rank == 0) memory[0] = -1;
    begin_stall();
    if (rank == 0) {
        MPI_Win_post(other, 0, win);
        while (!GET(int, MPI_Win_test, win)) sched_yield();
    } else {
        MPI_Win_start(other, 0, win);
        MPI_Fetch_and_op(values + attempt, &before, MPI_INT, 0, bases[0], MPI_REPLACE, win);
        MPI_Win_complete(win);
    }
    end_stall();
    EQUAL(rank == 0 ? memory[0] : before, rank == 0 ? attempt : -1);
}

static void make_window(int kind, int *own) {
    MPI_Aint base = 0, bytes = LONG * sizeof(int);
    memory = own;
    if (kind == 0) MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &memory, &win);
    if (kind == 1) MPI_Win_create(own, bytes, 1, MPI_INFO_NULL, WORLD, &win);
    if (kind == 2) MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    if (kind == 2) MPI_Win_attach(win, own, bytes), MPI_Get_address(own, &base);
    MPI_Allgather(&base, 1, MPI_AINT, bases, 1, MPI_AINT, WORLD);
}

#define REQUIRE_NO_LOCK(body, ...) (CONTEXT(__VA_ARGS__), require_others_go_on(body))

static inline int run_parallel_calls(void) {
    comm = GET(MPI_Comm, MPI_Comm_dup, WORLD), values = sequence(LONG, 0);
    /* A peer may have opened the shard of any other communicator already, and the new threads then go
     * unnoticed. */
    begin_threads(SELF), settle(comm, 0), make_trap();

    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    REQUIRE_NO_LOCK(buffered_sends, "with the process's buffer");
    /* Rank 0 does not wait for the other, so the messages of all attempts may be under way at once. */
    int bytes = 3 * ATTEMPTS * (LONG * sizeof(int) + MPI_BSEND_OVERHEAD);
    void *buffer = malloc(bytes);
    MPI_Comm_attach_buffer(comm, buffer, bytes);
    REQUIRE_NO_LOCK(buffered_sends, "with the communicator's buffer");

    op = MPI_SUM;
    REQUIRE_NO_LOCK(reductions, "with a predefined operation");
    MPI_Op_create(add, true, &op);
    REQUIRE_NO_LOCK(reductions, "with a user's operation");
    MPI_Op_free(&op);

    MPI_Group world = GET(MPI_Group, MPI_Comm_group, WORLD);
    other = GET(MPI_Group, MPI_Group_incl, world, 1, INTS(!rank));
    int *own = sequence(LONG, 0);
    FOR(kind, WINDOWS) {
        make_window(kind, own);
        REQUIRE_NO_LOCK(accesses, "as the origin of window %d", kind);
        REQUIRE_NO_LOCK(exposure, "as the target of window %d", kind);
        MPI_Win_free(&win);
    }
    MPI_Group_free(&other), MPI_Group_free(&world), MPI_Comm_free(&comm);
    free(own), free(buffer), free(values);
    return MPI_Finalize();
}
