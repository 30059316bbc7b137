/* A shift receives from the side that it sends to.
 * Ranks: 4
 * Report:   ranks 0-3 wait in MPI_Sendrecv at @1 (main) for a message from rank r+1 with tag 0 on MPI_COMM_WORLD
 * Report: unmatched messages that nearly fit:
 * Report:   ranks 0-3: a message from rank r+1 to rank r+2 with tag 0 on MPI_COMM_WORLD (4 bytes) has another destination
 * Report:   ranks 0-3: a message from rank r-1 with tag 0 on MPI_COMM_WORLD (4 bytes) has another sender
 * Report: (r is each rank's own number, and ranks wrap around)
 */
#include "deadlock.h"

int main(void) {
    start();
    int from = WRONG ? next_rank() : previous_rank();
    MPI_Sendrecv(&rank, 1, MPI_INT, next_rank(), 0, &value, 1, MPI_INT, from, 0, WORLD, IGNORE); /* here */
    return MPI_Finalize();
}
