/* Threads that may not call MPI are no reason for doubt.
 * Ranks: 2
 * Report:   rank 0 waits in MPI_Recv at @1 (main) for a message from rank 1 with tag 0 on MPI_COMM_WORLD
 * Report:   rank 1 waits in MPI_Recv at @1 (main) for a message from rank 0 with tag 0 on MPI_COMM_WORLD
 */
#include "deadlock.h"
#include <pthread.h>

static void *idle(void *unused) {
    pause();
    return unused;
}

int main(void) {
    GET(int, MPI_Init_thread, NULL, NULL, MPI_THREAD_FUNNELED);
    pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    if (!WRONG) send_int(1, 1 - rank_in(WORLD), 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank_in(WORLD), 0, WORLD, IGNORE); /* here */
    return MPI_Finalize();
}
