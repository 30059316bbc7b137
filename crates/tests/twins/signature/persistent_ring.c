/* The same fault on every rank and in every round is one finding.
 * Ranks: 4
 * Report: a send and its receive differ in type [signature]
 * Report: 400 times in all, with ranks 0-3
 * Findings: 1 error and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    int out = 0, in;
    MPI_Datatype type = WRONG ? MPI_UNSIGNED : MPI_INT;
    MPI_Request requests[2];
    MPI_Send_init(&out, 1, MPI_INT, next_rank(), 0, WORLD, &requests[0]); /* here */
    MPI_Recv_init(&in, 1, type, previous_rank(), 0, WORLD, &requests[1]); /* here */
    FOR(round, 100) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    FOR(i, 2) MPI_Request_free(&requests[i]);
    return MPI_Finalize();
}
