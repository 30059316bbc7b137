/* A right program for the sanitizers. As many threads as the argument says exchange, on one communicator and
 * on their own, and accumulate in one window. Ranks: custom */
#include "check.h"
#include <pthread.h>

enum { MOST_THREADS = 3, TURNS = 20 };
static MPI_Comm own[MOST_THREADS];
static MPI_Win win;

static void *exchange(void *argument) {
    int tag = (int)(long)argument;
    FOR(turn, TURNS) {
        int len = turn % 10 == 9 ? 300000 : 1001, sum = 1;
        char *out = memset(malloc(len), tag, len), *in = malloc(len);
        MPI_Comm comm = turn % 4 ? own[tag] : WORLD;
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(in, len, MPI_CHAR, 1 - rank, tag, comm, &requests[0]);
        MPI_Isend(out, len, MPI_CHAR, 1 - rank, tag, comm, &requests[1]);
        MPI_Waitall(2, requests, statuses);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, own[tag]);
        MPI_Get_accumulate(out, 1000, MPI_CHAR, in, 1000, MPI_CHAR, 0, 0, 1000, MPI_CHAR, MPI_REPLACE, win);
        MPI_Win_flush(0, win);
        CHECK(in[len - 1] == tag && sum == 2);
        free(out), free(in);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[MOST_THREADS];
    int provided, count = atoi(argv[argc - 1]);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    void *memory;
    MPI_Win_allocate(1000, 1, MPI_INFO_NULL, WORLD, &memory, &win);
    MPI_Win_lock_all(0, win);
    FOR(i, count) MPI_Comm_dup(WORLD, &own[i]);
    FOR(i, count - 1) pthread_create(&threads[i], NULL, exchange, (void *)(long)(i + 1));
    exchange(NULL);
    FOR(i, count - 1) pthread_join(threads[i], NULL);
    FOR(i, count) MPI_Comm_free(&own[i]);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
