/* One rank skips a barrier, and finalizes.
 * Ranks: 4
 * Report:   ranks 0-1, 3 wait in MPI_Barrier at @1 (main) for rank 2 to join the collective on MPI_COMM_WORLD
 * Report:   rank 2 waits in MPI_Finalize at @2 (main) for ranks 0-1, 3 to call it too
 */
#include "deadlock.h"

int main(void) {
    start();
    if (!WRONG || rank != 2) MPI_Barrier(WORLD); /* here */
    return MPI_Finalize(); /* here */
}
