/* Both ranks send synchronously.
 * Report:   rank 0 waits in MPI_Ssend at @1 (main) for rank 1 to receive a message with tag 3 on MPI_COMM_WORLD (4 bytes)
 * Report:   rank 1 waits in MPI_Ssend at @1 (main) for rank 0 to receive a message with tag 3 on MPI_COMM_WORLD (4 bytes)
 */
#include "deadlock.h"

int main(void) {
    start();
    if (!WRONG && rank == 1) receive_int(0, 3, WORLD);
    MPI_Ssend(&value, 1, MPI_INT, 1 - rank, 3, WORLD); /* here */
    if (WRONG || rank == 0) receive_int(1 - rank, 3, WORLD);
    return MPI_Finalize();
}
