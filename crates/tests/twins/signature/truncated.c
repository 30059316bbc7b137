/* A message is too long, which aborts the job.
 * Status: any
 * Report: a message is longer than its receive [signature]
 */
#include "../twin.h"

int main(void) {
    start();
    int data[8] = {0};
    if (rank == 0) MPI_Send(data, 8, MPI_INT, 1, 0, WORLD); /* here */
    else MPI_Recv(data, WRONG ? 4 : 8, MPI_INT, 0, 0, WORLD, IGNORE); /* here */
    return MPI_Finalize();
}
