/* Both ranks receive before they send. Threads that may not call MPI cannot help them.
 * Report:   rank 0 waits in MPI_Recv at @1 (main) for a message from rank 1 with tag 0 on MPI_COMM_WORLD
 * Report:   rank 1 waits in MPI_Recv at @1 (main) for a message from rank 0 with tag 0 on MPI_COMM_WORLD
 */
#include "deadlock.h"

static void *idle(void *unused) {
    pause();
    return unused;
}

int main(void) {
    start_with(MPI_THREAD_FUNNELED);
    thread(idle);
    if (!WRONG) send_int(1, 1 - rank, 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE); /* here */
    return MPI_Finalize();
}
