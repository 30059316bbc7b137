/* Receives that are posted together race, in whatever order they are completed.
 * Ranks: 3
 * Report: warning: a wildcard receive could have matched another sender [wildcard]
 */
#include "../twin.h"

int main(void) {
    start();
    int data[2] = {0};
    MPI_Request requests[2];
    if (rank > 0) {
        MPI_Send(data, 1, MPI_INT, 0, 0, WORLD); /* here */
    } else {
        FOR(i, 2) {
            int source = WRONG ? MPI_ANY_SOURCE : 1 + i;
            MPI_Irecv(&data[i], 1, MPI_INT, source, 0, WORLD, &requests[i]); /* here */
        }
        FOR(i, 2) await(&requests[1 - i]);
    }
    return MPI_Finalize();
}
