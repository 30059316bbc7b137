/* A second thread calls MPI after a plain MPI_Init.
 * Ranks: 2
 * Options: --check
 * Status: 1
 * Report: only the main thread may call MPI under MPI_THREAD_SINGLE [thread]
 * Report: 1 error and 0 warnings
 */
#include "../twin.h"

static void *meet(void *unused) {
    MPI_Barrier(WORLD); /* here */
    return NULL;
}

int main(void) {
    if (WRONG) MPI_Init(NULL, NULL); /* here */
    else start_with(MPI_THREAD_SERIALIZED);
    pthread_join(thread(meet), NULL);
    return MPI_Finalize();
}
