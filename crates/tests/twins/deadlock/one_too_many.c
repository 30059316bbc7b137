/* A master expects a result from itself too.
 * Ranks: 4
 * Report:   rank 0 waits in MPI_Recv at @1 (main) for a message from any rank with tag 1 on MPI_COMM_WORLD
 * Report:   ranks 1-3 wait in MPI_Finalize at @2 (main) for rank 0 to call it too
 */
#include "deadlock.h"

int main(void) {
    start();
    if (rank > 0) send_int(rank, 0, 1, WORLD);
    if (rank == 0) FOR(i, size - !WRONG) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, IGNORE); /* here */
    return MPI_Finalize(); /* here */
}
