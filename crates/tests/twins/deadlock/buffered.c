/* A buffer is detached before its message can be received.
 * Report:   rank 0 waits in MPI_Buffer_detach at @1 (main) for rank 1 to receive a message with tag 1 on MPI_COMM_WORLD (4194304 bytes)
 * Report:   rank 1 waits in MPI_Recv at @2 (main) for a message from rank 0 with tag 2 on MPI_COMM_WORLD
 * Report: unmatched messages that nearly fit:
 * Report:   rank 1: a message from rank 0 with tag 1 on MPI_COMM_WORLD (4194304 bytes) has another tag
 */
#include "deadlock.h"

int main(void) {
    start();
    if (rank == 0) {
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
        MPI_Bsend(many[0], LONG, MPI_INT, 1, 1, WORLD);
        if (!WRONG) send_int(1, 1, 2, WORLD);
        MPI_Buffer_detach(&(void *){0}, &value); /* here */
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 2, WORLD, IGNORE); /* here */
        MPI_Recv(many[0], LONG, MPI_INT, 0, 1, WORLD, IGNORE);
    }
    return MPI_Finalize();
}
