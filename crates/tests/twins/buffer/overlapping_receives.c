/* Two pending receives share one element.
 * Report: two operations that are pending together receive into the same memory [overlapping-buffers]
 */
#include "../twin.h"

int main(void) {
    start();
    int data[8] = {0};
    MPI_Request requests[2];
    if (rank == 0) {
        FOR(tag, 2) MPI_Send(data, 4, MPI_INT, 1, tag, WORLD);
    } else {
        MPI_Irecv(data, 4, MPI_INT, 0, 0, WORLD, &requests[0]); /* here */
        MPI_Irecv(data + (WRONG ? 3 : 4), 4, MPI_INT, 0, 1, WORLD, &requests[1]); /* here */
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return MPI_Finalize();
}
