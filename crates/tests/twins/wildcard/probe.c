/* A probe chooses between two senders, unless the second waits to be asked.
 * Ranks: 3
 * Report: warning: a wildcard receive could have matched another sender [wildcard]
 * Report: MPI_Probe at
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Status status;
    if (rank == 2 && !WRONG) receive_int(0, 0, WORLD);
    if (rank > 0) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD); /* here */
    if (rank == 0)
        FOR(i, 2) {
            MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, &status); /* here */
            receive_int(status.MPI_SOURCE, 0, WORLD);
            if (i == 0 && !WRONG) send_int(0, 2, 0, WORLD);
        }
    return MPI_Finalize();
}
