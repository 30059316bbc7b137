/* Integers are received as floats.
 * Report: a send and its receive differ in type [signature]
 * Report: sends 4 MPI_INT to rank 1 with tag 7 on MPI_COMM_WORLD
 * Report: receives 4 MPI_FLOAT from rank 0
 * Findings: 1 error and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    int data[4] = {0};
    MPI_Datatype type = WRONG ? MPI_FLOAT : MPI_INT;
    if (rank == 0) MPI_Send(data, 4, MPI_INT, 1, 7, WORLD); /* here */
    else MPI_Recv(data, 4, type, 0, 7, WORLD, IGNORE); /* here */
    return MPI_Finalize();
}
