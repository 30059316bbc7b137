/* A send that a waiting thread has already seen complete can still be cancelled by another.
 * Ranks: 1 */
#include "check.h"

static MPI_Request send_copy;

static void *cancel_and_release(void *unused) {
    usleep(20000);
    MPI_Cancel(&send_copy);
    send_int(9, 0, 1, WORLD);
    return unused;
}

int main(void) {
    int value = 0;
    pthread_t thread;
    MPI_Status statuses[2];
    GET(int, MPI_Init_thread, NULL, NULL, MPI_THREAD_MULTIPLE);
    MPI_Request requests[] = {GET(MPI_Request, MPI_Isend, &rank, 1, MPI_INT, 0, 0, WORLD),
                              GET(MPI_Request, MPI_Irecv, &value, 1, MPI_INT, 0, 1, WORLD)};
    send_copy = requests[0];
    pthread_create(&thread, NULL, cancel_and_release, NULL);
    MPI_Waitall(2, requests, statuses);
    pthread_join(thread, NULL);
    EQUAL(value, 9);
    CHECK(GET(int, MPI_Test_cancelled, &statuses[0]));
    return MPI_Finalize();
}
