/* Receives with wildcards take two messages in the other order than they expect.
 * Report: a send and its receive differ in type [signature]
 * Report: from any rank with any tag
 * Findings: 2 errors
 */
#include "../twin.h"

int main(void) {
    start();
    int number = 0;
    float real = 0;
    if (rank == 0) {
        MPI_Send(&number, 1, MPI_INT, 1, 1, WORLD); /* here */
        MPI_Send(&real, 1, MPI_FLOAT, 1, 2, WORLD); /* here */
    } else {
        MPI_Recv(&real, 1, MPI_FLOAT, MPI_ANY_SOURCE, WRONG ? MPI_ANY_TAG : 2, WORLD, IGNORE); /* here */
        MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE); /* here */
    }
    return MPI_Finalize();
}
