/* Two messages race, unless their tags tell them apart.
 * Ranks: 3
 * Report: warning: a wildcard receive could have matched another sender [wildcard]
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    if (rank > 0) MPI_Send(&data, 1, MPI_INT, 0, WRONG ? 0 : rank - 1, WORLD); /* here */
    else
        FOR(i, 2) MPI_Recv(&data, 1, MPI_INT, MPI_ANY_SOURCE, WRONG ? 0 : i, WORLD, IGNORE); /* here */
    return MPI_Finalize();
}
