/* Only the root calls a broadcast.
 * Ranks: 2
 * Options: --check
 * Report: a rank never calls a collective that another does [collective]
 * Report: 1 error and 0 warnings
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    if (rank == 0 || !WRONG) MPI_Bcast(&data, 1, MPI_INT, 0, WORLD); /* here */
    return MPI_Finalize(); /* here */
}
