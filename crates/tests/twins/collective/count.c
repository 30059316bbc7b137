/* A broadcast is shorter than its receivers expect, which only a message may be.
 * Ranks: 2
 * Options: --check
 * Report: the ranks of a collective disagree on a count [collective]
 * Report: gives 2 MPI_INT
 * Report: takes 4 MPI_INT
 * Report: 1 error and 0 warnings
 */
#include "../twin.h"

int main(void) {
    start();
    int data[4] = {0};
    MPI_Bcast(data, WRONG && rank == 0 ? 2 : 4, MPI_INT, 0, WORLD); /* here */
    return MPI_Finalize();
}
