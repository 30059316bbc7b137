/* One buffer for both directions takes MPI_Sendrecv_replace.
 * Status: any
 * Report: an operation receives into memory that another is sending [overlapping-buffers]
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0, peer = 1 - rank;
    if (WRONG) MPI_Sendrecv(&data, 1, MPI_INT, peer, 0, &data, 1, MPI_INT, peer, 0, WORLD, IGNORE); /* here */
    else MPI_Sendrecv_replace(&data, 1, MPI_INT, peer, 0, peer, 0, WORLD, IGNORE);
    return MPI_Finalize();
}
