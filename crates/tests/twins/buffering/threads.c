/* Both ranks may send first if another thread is there to receive, however late.
 * Report: these calls wait for each other unless a send is buffered [buffering]
 */
#include "../twin.h"

static void *receive(void *unused) {
    usleep(20000);
    receive_int(1 - rank, 0, WORLD);
    return NULL;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    pthread_t receiver = WRONG ? 0 : thread(receive);
    int out = 0;
    MPI_Send(&out, 1, MPI_INT, 1 - rank, 0, WORLD); /* here */
    if (WRONG) receive(NULL);
    else pthread_join(receiver, NULL);
    return MPI_Finalize();
}
