/* A right program for the sanitizers. As many threads as the argument says exchange, on one communicator and on their own.
 * Ranks: custom */
#include "check.h"
#include <pthread.h>

enum { MOST_THREADS = 3, TURNS = 60 };
static MPI_Comm own[MOST_THREADS];

static void *exchange(void *argument) {
    int tag = (int)(long)argument;
    FOR(turn, TURNS) {
        int len = turn % 10 == 9 ? 300000 : 1000, sum = 1;
        char *out = memset(malloc(len), tag, len), *in = malloc(len);
        MPI_Comm comm = turn % 4 ? own[tag] : WORLD;
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(in, len, MPI_CHAR, 1 - rank, tag, comm, &requests[0]);
        MPI_Isend(out, len, MPI_CHAR, 1 - rank, tag, comm, &requests[1]);
        MPI_Waitall(2, requests, statuses);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, own[tag]);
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
    FOR(i, count) MPI_Comm_dup(WORLD, &own[i]);
    FOR(i, count - 1) pthread_create(&threads[i], NULL, exchange, (void *)(long)(i + 1));
    exchange(NULL);
    FOR(i, count - 1) pthread_join(threads[i], NULL);
    FOR(i, count) MPI_Comm_free(&own[i]);
    return MPI_Finalize();
}
