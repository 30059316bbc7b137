/* What was found is told even though the rank is then killed.
 * Status: 137
 * Report: a send and its receive differ in type [signature]
 * Findings: 1 error and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    if (rank == 0) MPI_Send(&data, 1, MPI_INT, 1, 0, WORLD); /* here */
    else MPI_Recv(&data, 1, WRONG ? MPI_FLOAT : MPI_INT, 0, 0, WORLD, IGNORE); /* here */
    if (WRONG && rank == 1) raise(SIGKILL);
    return MPI_Finalize();
}
