/* Persistent collectives may be started in any order, but must agree when they are made.
 * Report: disagree on its operation [collective]
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 1, sum;
    MPI_Op op = WRONG && rank == 1 ? MPI_PROD : MPI_SUM;
    MPI_Request requests[2];
    MPI_Allreduce_init(&data, &sum, 1, MPI_INT, op, WORLD, MPI_INFO_NULL, &requests[0]); /* here */
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &requests[1]);
    FOR(i, 2) MPI_Start(&requests[i ^ rank]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    FOR(i, 2) MPI_Request_free(&requests[i]);
    return MPI_Finalize();
}
