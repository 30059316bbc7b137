/* The receive names another sender.
 * Ranks: 3
 * Report:   rank 0 waits in MPI_Recv at @1 (main) for a message from rank 1 with any tag on MPI_COMM_WORLD
 * Report:   ranks 1-2 wait in MPI_Finalize at @2 (main) for rank 0 to call it too
 * Report: unmatched messages that nearly fit:
 * Report:   rank 0: a message from rank 2 with tag 4 on MPI_COMM_WORLD (4 bytes) has another sender
 */
#include "deadlock.h"

int main(void) {
    start();
    if (rank == 2) send_int(1, 0, 4, WORLD);
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, WRONG ? 1 : 2, MPI_ANY_TAG, WORLD, IGNORE); /* here */
    return MPI_Finalize(); /* here */
}
