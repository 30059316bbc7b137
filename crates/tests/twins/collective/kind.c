/* One rank scatters what the other takes for a broadcast.
 * Status: any
 * Report: ranks call different collectives, or call them in a different order [collective]
 */
#include "../twin.h"

int main(void) {
    start();
    int data[2] = {0}, own;
    if (WRONG && rank == 0) MPI_Scatter(data, 1, MPI_INT, &own, 1, MPI_INT, 0, WORLD); /* here */
    else MPI_Bcast(data, 1, MPI_INT, 0, WORLD); /* here */
    return MPI_Finalize();
}
