/* A send names a rank that does not exist, which ends the job.
 * Report: a call failed with MPI_ERR_RANK [failed-call]
 * Status: any
 */
#include "../twin.h"

int main(void) {
    start();
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, WRONG ? size : MPI_PROC_NULL, 0, WORLD); /* here */
    return MPI_Finalize();
}
