/* Another thread than the main one calls MPI_Finalize.
 * Ranks: 1
 * Report: only the main thread may call MPI_Finalize [thread]
 */
#include "../twin.h"

static void *finish(void *unused) {
    MPI_Finalize(); /* here */
    return NULL;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    if (WRONG) pthread_join(thread(finish), NULL);
    else finish(NULL);
}
