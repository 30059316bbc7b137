/* Broadcasts on two communicators come in different orders.
 * Report: unless a collective returns early [collective]
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    MPI_Comm other = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    bool is_swapped = WRONG && rank == 1;
    if (!is_swapped) MPI_Bcast(&data, 1, MPI_INT, 0, WORLD); /* here */
    MPI_Bcast(&data, 1, MPI_INT, 0, other); /* here */
    if (is_swapped) MPI_Bcast(&data, 1, MPI_INT, 0, WORLD);
    MPI_Comm_free(&other);
    return MPI_Finalize();
}
