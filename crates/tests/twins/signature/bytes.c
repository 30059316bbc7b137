/* MPI_BYTE matches only itself, but MPI_PACKED matches anything.
 * Report: a send and its receive differ in type [signature]
 * Report: 16 MPI_BYTE
 */
#include "../twin.h"

int main(void) {
    start();
    double data[2] = {0};
    if (rank == 0) MPI_Send(data, 2, MPI_DOUBLE, 1, 0, WORLD); /* here */
    else MPI_Recv(data, 16, WRONG ? MPI_BYTE : MPI_PACKED, 0, 0, WORLD, IGNORE); /* here */
    return MPI_Finalize();
}
