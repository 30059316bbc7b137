/* A loop keeps only the last of its requests.
 * Report: a request was never completed [incomplete-request]
 * Report: 2 times in all, with rank 0
 */
#include "../twin.h"

int main(void) {
    start();
    static int data;
    MPI_Request requests[3];
    if (rank == 0) {
        FOR(i, 3) MPI_Isend(&data, 1, MPI_INT, 1, 0, WORLD, &requests[WRONG ? 0 : i]); /* here */
        MPI_Waitall(WRONG ? 1 : 3, requests, MPI_STATUSES_IGNORE);
    } else {
        FOR(i, 3) receive_int(0, 0, WORLD);
    }
    return MPI_Finalize();
}
