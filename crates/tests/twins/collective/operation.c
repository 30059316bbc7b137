/* One rank asks for the maximum and the others for the sum.
 * Ranks: 3
 * Report: disagree on its operation [collective]
 * Report: applies MPI_SUM
 * Report: applies MPI_MAX
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 1;
    MPI_Allreduce(MPI_IN_PLACE, &data, 1, MPI_INT, WRONG && rank == 2 ? MPI_MAX : MPI_SUM, WORLD); /* here */
    return MPI_Finalize();
}
