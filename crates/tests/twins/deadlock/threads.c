/* Every thread of a rank waits, so none can help.
 * Ranks: 1
 * Not simulated.
 * Report:   rank 0 waits in MPI_Probe at @1 (answer) for a message from rank 0 with tag 1 on MPI_COMM_WORLD
 * Report:   rank 0 waits in MPI_Recv at @2 (main) for a message from rank 0 with tag 2 on MPI_COMM_WORLD
 */
#include "deadlock.h"

static void *answer(void *unused) {
    MPI_Probe(0, 1, WORLD, IGNORE); /* here */
    send_int(receive_int(0, 1, WORLD), 0, 2, WORLD);
    return unused;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    pthread_t answerer = thread(answer);
    if (!WRONG) send_int(1, 0, 1, WORLD);
    MPI_Recv(&value, 1, MPI_INT, 0, 2, WORLD, IGNORE); /* here */
    pthread_join(answerer, NULL);
    return MPI_Finalize();
}
