/* The message is on another communicator, whose name must not act on a terminal.
 * Report:   rank 0 waits in MPI_Finalize at @2 (main) for rank 1 to call it too
 * Report:   rank 1 waits in MPI_Recv at @1 (main) for a message from rank 0 (rank 1 there) with tag 2 on communicator "halo\u{1b}[2J"
 * Report: unmatched messages that nearly fit:
 * Report:   rank 1: a message from rank 0 with tag 2 on MPI_COMM_WORLD (4 bytes) has another communicator
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Comm reversed = GET(MPI_Comm, MPI_Comm_split, WORLD, 0, -rank);
    MPI_Comm_set_name(reversed, "halo\033[2J");
    if (rank == 0) send_int(1, WRONG ? 1 : 0, 2, WRONG ? WORLD : reversed);
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 1, 2, reversed, IGNORE); /* here */
    return MPI_Finalize(); /* here */
}
