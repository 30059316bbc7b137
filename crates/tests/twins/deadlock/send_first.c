/* Every rank of a ring sends a long message before it receives one.
 * Ranks: 4
 * Report:   ranks 0-3 wait in MPI_Send at @1 (main) for rank r+1 to receive a message with tag 0 on MPI_COMM_WORLD (4194304 bytes)
 * Report: (r is each rank's own number, and ranks wrap around)
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Request request = MPI_REQUEST_NULL;
    if (!WRONG) MPI_Irecv(many[1], LONG, MPI_INT, previous_rank(), 0, WORLD, &request);
    MPI_Send(many[0], LONG, MPI_INT, next_rank(), 0, WORLD); /* here */
    await(&request);
    return MPI_Finalize();
}
