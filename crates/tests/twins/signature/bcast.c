/* One rank takes a broadcast of integers for floats.
 * Ranks: 3
 * Report: the ranks of a collective differ in type [signature]
 * Report: gives 2 MPI_INT to rank 2
 * Report: takes 2 MPI_FLOAT from rank 0
 * Findings: 1 error and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    int data[2] = {0};
    if (rank == 0) MPI_Bcast(data, 2, MPI_INT, 0, WORLD); /* here */
    else MPI_Bcast(data, 2, WRONG && rank == 2 ? MPI_FLOAT : MPI_INT, 0, WORLD); /* here */
    return MPI_Finalize();
}
