/* While one thread copies, packs or unpacks a message, others can use its communicator.
 * Needs shared memory. Ranks: 2 */
#include "../stall.h"
#include "shards.h"

enum { DATA, GO, NEVER, LEAD = 8 };

static MPI_Comm comm;
static MPI_Datatype type;
static int count, stride, *values, *room;
static atomic_int probes[2];
static atomic_bool is_over;

/* Two of these keep abreast, since a thread that has a communicator to itself for long keeps its lock for
 * copies. */
static void *probe(void *argument) {
    for (intptr_t me = (intptr_t)argument; !is_over; sched_yield()) {
        if (probes[me] - probes[!me] > LEAD && !is_stalled) continue;
        MPI_Iprobe(MPI_ANY_SOURCE, NEVER, comm, &(int){0}, MPI_STATUS_IGNORE);
        if (probes[me] - probes[!me] <= LEAD) probes[me]++;
        turns++;
    }
    return NULL;
}

static void await_probes(void) {
    for (int enough = turns + 3; turns < enough;) sched_yield();
}

/* A wait in MPI might sleep, and then copy under the lock. */
static void await_stall(void) {
    while (!has_stalled) usleep(100);
}

static void clear_trap(void) { memset(trap, 0, TRAP_BYTES), set_trap(); }

static void check_trap(void) {
    FOR(i, count) EQUAL(((int *)trap)[i * stride], i);
}

static void pack(void) {
    if (rank == 1) {
        MPI_Recv(room, count, MPI_INT, 0, DATA, comm, MPI_STATUS_IGNORE);
        IS_SEQUENCE(room, count, 0);
        return;
    }
    FOR(i, count) ((int *)trap)[i * stride] = i;
    set_trap(), await_probes();
    MPI_Request request = GET(MPI_Request, MPI_Isend, trap, 1, type, 1, DATA, comm);
    await_stall(), await(&request);
}

static void unpack_expected(void) {
    if (rank == 1) return receive_int(0, GO, comm), (void)MPI_Send(values, count, MPI_INT, 0, DATA, comm);
    clear_trap();
    MPI_Request request = GET(MPI_Request, MPI_Irecv, trap, 1, type, 1, DATA, comm);
    send_int(0, 1, GO, comm);
    await_stall(), await(&request), check_trap();
}

static void unpack_unexpected(void) {
    if (rank == 1) return (void)MPI_Send(values, count, MPI_INT, 0, DATA, comm);
    MPI_Probe(1, DATA, comm, MPI_STATUS_IGNORE);
    clear_trap(), await_probes();
    MPI_Recv(trap, 1, type, 1, DATA, comm, MPI_STATUS_IGNORE);
    check_trap();
}

static void send_to_self(void) {
    if (rank == 1) return;
    clear_trap();
    MPI_Request request = GET(MPI_Request, MPI_Irecv, trap, 1, type, 0, DATA, comm);
    await_probes();
    MPI_Send(values, count, MPI_INT, 0, DATA, comm);
    await(&request), check_trap();
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    begin_threads(comm), settle(comm, GO), make_trap();
    pthread_t threads[2];
    if (rank == 0)
        FOR(i, 2) pthread_create(threads + i, NULL, probe, (void *)(intptr_t)i);

    /* Counts and strides. The last is streamed. */
    const int shapes[][2] = {{1500, 1}, {16384, 1}, {1500, 3}, {100000, 2}};
    void (*const ways[])(void) = {pack, unpack_expected, send_to_self, unpack_unexpected};
    FOR(shape, LENGTH(shapes)) {
        count = shapes[shape][0], stride = shapes[shape][1];
        values = sequence(count, 0), room = sequence(count, -1);
        type = committed(GET(MPI_Datatype, MPI_Type_vector, count, 1, stride, MPI_INT));
        /* A streamed message is never kept. */
        FOR(way, LENGTH(ways) - (count > 16384)) {
            CONTEXT("in way %d of %d integers, %d apart", way, count, stride);
            require_others_go_on(ways[way]);
        }
        MPI_Type_free(&type), free(values), free(room);
    }

    is_over = true;
    if (rank == 0)
        FOR(i, 2) pthread_join(threads[i], NULL);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
