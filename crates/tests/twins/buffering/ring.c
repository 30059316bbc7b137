/* All ranks of a ring send first, in many rounds.
 * Ranks: 5
 * Report: these calls wait for each other unless a send is buffered [buffering]
 * Report: 500 times in all, with ranks 0-4
 */
#include "../twin.h"

int main(void) {
    start();
    int out = 0, in;
    FOR(round, 500) {
        if (WRONG) {
            MPI_Send(&out, 1, MPI_INT, next_rank(), 0, WORLD); /* here */
            MPI_Recv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
        } else {
            MPI_Sendrecv(&out, 1, MPI_INT, next_rank(), 0, &in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
        }
    }
    return MPI_Finalize();
}
