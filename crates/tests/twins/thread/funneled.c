/* A second thread calls MPI under MPI_THREAD_FUNNELED.
 * Report: under MPI_THREAD_FUNNELED [thread]
 * Report: MPI_Init_thread at
 */
#include "../twin.h"

static void *meet(void *unused) {
    MPI_Barrier(WORLD); /* here */
    return NULL;
}

int main(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided); /* here */
    if (WRONG) pthread_join(thread(meet), NULL);
    else meet(NULL);
    return MPI_Finalize();
}
