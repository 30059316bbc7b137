/* Threads that send, probe, reduce and make objects all at once.
 * Ranks: 1 3 */
#include "check.h"

enum { THREADS = 4, ROUNDS = 400, LONG = 40000, SHARED_TAG = THREADS, WAKE_TAG };
static MPI_Comm comms[THREADS];
static atomic_int claims[THREADS * ROUNDS];

static void exchange(int thread, int round) {
    int count = round % 16 ? round % 9 : LONG, *out = sequence(count, round + rank),
        *in = sequence(count, -1);
    MPI_Datatype whole = committed(GET(MPI_Datatype, MPI_Type_contiguous, count, MPI_INT));
    MPI_Sendrecv(out, 1, whole, next_rank(), thread, in, count, MPI_INT, previous_rank(), thread, WORLD,
                 MPI_STATUS_IGNORE);
    IS_SEQUENCE(in, count, round + previous_rank());
    MPI_Type_free(&whole), free(out), free(in);
}

/* All threads compete for these messages, and each must go to exactly one. */
static void claim(int serial) {
    MPI_Message message;
    int got;
    MPI_Request request = GET(MPI_Request, MPI_Issend, &serial, 1, MPI_INT, next_rank(), SHARED_TAG, WORLD);
    MPI_Mprobe(MPI_ANY_SOURCE, SHARED_TAG, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    claims[got]++;
    await(&request);
}

static void *work(void *argument) {
    int thread = (intptr_t)argument;
    FOR(round, ROUNDS) {
        exchange(thread, round);
        claim(thread * ROUNDS + round);
        MPI_Comm comm = round % 2 ? GET(MPI_Comm, MPI_Comm_dup, comms[thread])
                                  : GET(MPI_Comm, MPI_Comm_split, comms[thread], 0, -rank);
        EQUAL(sum_over(comm, thread + round), size * (thread + round));
        MPI_Comm_free(&comm);
    }
    return NULL;
}

static void *sleep_through(void *unused) {
    EQUAL(receive_int(rank, WAKE_TAG, WORLD), 1);
    return NULL;
}

static void *wait_for(void *request) { return await(request), NULL; }
static int query(void *state, MPI_Status *status) { return MPI_SUCCESS; }
static int release(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int complete) { return MPI_SUCCESS; }

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);

    /* Two threads stay blocked throughout, until the main thread alone wakes them. */
    pthread_t workers[THREADS], receiver, waiter;
    MPI_Request pending = GET(MPI_Request, MPI_Grequest_start, query, release, cancel, NULL),
                awaited = pending;
    pthread_create(&receiver, NULL, sleep_through, NULL), pthread_create(&waiter, NULL, wait_for, &awaited);

    FOR(t, THREADS) MPI_Comm_dup(WORLD, &comms[t]);
    FOR(t, THREADS) pthread_create(&workers[t], NULL, work, (void *)(intptr_t)t);
    FOR(t, THREADS) pthread_join(workers[t], NULL), MPI_Comm_free(&comms[t]);
    FOR(i, LENGTH(claims)) EQUAL(claims[i], 1);

    usleep(50000);
    MPI_Grequest_complete(pending), pthread_join(waiter, NULL);
    EQUAL(awaited, MPI_REQUEST_NULL);
    usleep(50000);
    send_int(1, rank, WAKE_TAG, WORLD), pthread_join(receiver, NULL);
    return MPI_Finalize();
}
