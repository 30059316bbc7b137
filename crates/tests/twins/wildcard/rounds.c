/* Without a barrier between two rounds, the second can overtake the first.
 * Ranks: 3
 * Report: warning: a wildcard receive could have matched another sender [wildcard]
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    FOR(round, 2) {
        if (rank == 1 + round) MPI_Send(&data, 1, MPI_INT, 0, 0, WORLD); /* here */
        if (rank == 0) MPI_Recv(&data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE); /* here */
        if (!WRONG) MPI_Barrier(WORLD);
    }
    return MPI_Finalize();
}
