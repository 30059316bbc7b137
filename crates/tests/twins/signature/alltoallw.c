/* One block of many has another type.
 * Ranks: 3
 * Report: the ranks of a collective differ in type [signature]
 * Report: gives 1 MPI_INT to rank 1
 * Report: takes 1 MPI_FLOAT from rank 2
 * Findings: 1 error and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    int out[3] = {0}, in[3], ones[] = {1, 1, 1}, places[] = {0, 4, 8};
    MPI_Datatype sent[] = {MPI_INT, MPI_INT, MPI_INT}, taken[] = {MPI_INT, MPI_INT, MPI_INT};
    if (WRONG && rank == 1) taken[2] = MPI_FLOAT;
    MPI_Alltoallw(out, ones, places, sent, in, ones, places, taken, WORLD); /* here */
    return MPI_Finalize();
}
