/* Two threads are in barriers on one communicator, and not on one each.
 * Report: two threads are in collectives on one communicator [thread]
 */
#include "../twin.h"

static MPI_Comm other;
static _Atomic bool has_begun;

static void *meet(void *unused) {
    has_begun = true;
    MPI_Barrier(WRONG ? WORLD : other); /* here */
    return NULL;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    MPI_Comm_dup(WORLD, &other);
    MPI_Request request;
    if (rank == 0) {
        pthread_t first = thread(meet);
        while (!has_begun) sched_yield();
        /* Nothing tells when the barrier has been entered, but it cannot end before the message below. */
        usleep(WRONG ? 1000000 : 0);
        MPI_Ibarrier(WORLD, &request); /* here */
        send_int(0, 1, 0, WORLD);
        pthread_join(first, NULL);
    } else {
        receive_int(0, 0, WORLD);
        meet(NULL);
        MPI_Ibarrier(WORLD, &request);
    }
    await(&request);
    MPI_Comm_free(&other);
    return MPI_Finalize();
}
