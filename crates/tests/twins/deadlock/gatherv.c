/* One rank has given its block and gone on, and another never gives its own.
 * Ranks: 3
 * Report:   rank 0 waits in MPI_Gatherv at @1 (main) for rank 2 to join the collective on MPI_COMM_WORLD
 * Report:   ranks 1-2 wait in MPI_Finalize at @2 (main) for rank 0 to call it too
 */
#include "deadlock.h"

int main(void) {
    start();
    int all[3], *counts = INTS(1, 1, 1), *places = INTS(0, 1, 2);
    if (!WRONG || rank < 2) MPI_Gatherv(&rank, 1, MPI_INT, all, counts, places, MPI_INT, 0, WORLD); /* here */
    return MPI_Finalize(); /* here */
}
