/* A second thread calls MPI after a plain MPI_Init.
 * Report: only the main thread may call MPI under MPI_THREAD_SINGLE [thread]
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
