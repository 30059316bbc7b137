/* Two nonblocking collectives are started in different orders. The job aborts before it can hang.
 * Status: 3
 * Report: ranks call different collectives, or call them in a different order [collective]
 * Report: MPI_Ibarrier
 * Report: MPI_Ibcast
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    MPI_Request requests[2];
    bool is_swapped = WRONG && rank == 1;
    if (!is_swapped) MPI_Ibarrier(WORLD, &requests[0]); /* here */
    MPI_Ibcast(&data, 1, MPI_INT, 0, WORLD, &requests[1]); /* here */
    if (is_swapped) MPI_Ibarrier(WORLD, &requests[0]);
    MPI_Sendrecv(NULL, 0, MPI_INT, 1 - rank, 0, NULL, 0, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
    if (WRONG) MPI_Abort(WORLD, 3);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return MPI_Finalize();
}
