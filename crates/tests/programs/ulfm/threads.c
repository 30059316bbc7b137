/* Threads, each on a communicator of its own and so in a shard, hear of a death and of a revocation, and
 * recover.
 *
 * Ranks: 4
 * Survives deaths.
 */
#include "ulfm.h"

enum { THREADS = 3, VICTIM = 2 };
static MPI_Comm comms[THREADS];
static pthread_barrier_t warm;

/* Gives the first error, and checks whatever succeeds. */
static int step(MPI_Comm comm, int turn, int *data, int *room) {
    int me = rank_in(comm), count = size_of(comm), len = turn % 4 ? 100 : LONG / 4;
    int code = MPI_Sendrecv(data + turn % 7, len, MPI_INT, (me + 1) % count, 0, room, len, MPI_INT,
                            (me + count - 1) % count, 0, comm, MPI_STATUS_IGNORE);
    if (code) return code;
    IS_SEQUENCE(room, len, turn % 7);
    code = MPI_Allreduce(data, room, len, MPI_INT, MPI_SUM, comm);
    if (!code)
        FOR(i, len) EQUAL(room[i], i * count);
    return code;
}

static void *work(void *argument) {
    int thread = (intptr_t)argument, *data = sequence(LONG, 0), *room = sequence(LONG, 0), code = 0, flag;
    MPI_Comm comm = comms[thread];
    MPI_Request wildcard;
    FOR(turn, 20) WORKS(step(comm, turn, data, room));
    MPI_Irecv(&flag, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &wildcard);
    pthread_barrier_wait(&warm);
    if (thread == 0) MPI_Barrier(WORLD);
    pthread_barrier_wait(&warm);
    for (int turn = 0; !code; turn++) {
        if (rank == VICTIM && thread == 0 && turn == 5) raise(SIGKILL);
        if (thread > 0) code = step(comm, turn, data, room);
        if (thread == 0 && rank != VICTIM) code = MPI_Test(&wildcard, &flag, MPI_STATUS_IGNORE);
    }
    if (thread == 0) {
        GIVES(PENDING, code);
        GIVES(FAILED, MPI_Recv(room, 1, MPI_INT, MPI_ANY_SOURCE, 2, comm, MPI_STATUS_IGNORE));
        GIVES(FAILED, MPI_Probe(VICTIM, 2, comm, MPI_STATUS_IGNORE));
        GIVES(FAILED, MPIX_Comm_agree(comm, &flag));
    }
    CHECK(code == FAILED || code == REVOKED || thread == 0);
    MPIX_Comm_revoke(comm);
    GIVES(REVOKED, MPI_Wait(&wildcard, MPI_STATUS_IGNORE));
    GIVES(REVOKED, MPI_Send(data, 1, MPI_INT, rank, 0, comm));
    MPI_Comm shrunk = GET(MPI_Comm, MPIX_Comm_shrink, comm);
    EQUAL(size_of(shrunk), size - 1);
    FOR(turn, 20) WORKS(step(shrunk, turn, data, room));
    return NULL;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    return_errors();
    pthread_t threads[THREADS];
    pthread_barrier_init(&warm, NULL, THREADS);
    FOR(i, THREADS) MPI_Comm_dup(WORLD, &comms[i]);
    FOR(i, THREADS) pthread_create(&threads[i], NULL, work, (void *)(intptr_t)i);
    FOR(i, THREADS) pthread_join(threads[i], NULL);
    return finish(1);
}
