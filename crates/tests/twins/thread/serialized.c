/* One thread sends while another waits in a receive, which takes MPI_THREAD_MULTIPLE.
 * Ranks: 1
 * Report: only one thread at a time may call MPI under MPI_THREAD_SERIALIZED [thread]
 */
#include "../twin.h"

static void *receive(void *unused) {
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, IGNORE); /* here */
    return NULL;
}

int main(void) {
    start_with(WRONG ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE);
    pthread_t receiver = thread(receive);
    MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD); /* here */
    pthread_join(receiver, NULL);
    return MPI_Finalize();
}
