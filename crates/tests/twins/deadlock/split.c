/* A rank that wants no new communicator does not call the constructor.
 * Ranks: 3
 * Report:   rank 0 waits in MPI_Finalize at @2 (main) for ranks 1-2 to call it too
 * Report:   ranks 1-2 wait in MPI_Comm_split at @1 (main) for rank 0 to join the collective on MPI_COMM_WORLD
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Comm part;
    if (!WRONG || rank > 0) MPI_Comm_split(WORLD, rank > 0 ? 0 : MPI_UNDEFINED, 0, &part); /* here */
    return MPI_Finalize(); /* here */
}
