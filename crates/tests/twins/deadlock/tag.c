/* The tags differ, and the sender goes on to finalize.
 * Report:   rank 0 waits in MPI_Finalize at @2 (main) for rank 1 to call it too
 * Report:   rank 1 waits in MPI_Recv at @1 (main) for a message from rank 0 with tag 7 on MPI_COMM_WORLD
 * Report: unmatched messages that nearly fit:
 * Report:   rank 1: a message from rank 0 with tag 8 on MPI_COMM_WORLD (4 bytes) has another tag
 */
#include "deadlock.h"

int main(void) {
    start();
    if (rank == 0) send_int(1, 1, WRONG ? 8 : 7, WORLD);
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 7, WORLD, IGNORE); /* here */
    return MPI_Finalize(); /* here */
}
