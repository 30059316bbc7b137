/* Persistent requests are checked after their communicator, their datatype and each other have been freed.
 * Report: a send and its receive differ in type [signature]
 * Report: 2 times in all
 * Findings: 1 error and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    int data[2] = {0};
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Datatype basic = WRONG && rank == 1 ? MPI_FLOAT : MPI_INT;
    MPI_Datatype pair = committed(GET(MPI_Datatype, MPI_Type_contiguous, 2, basic));
    MPI_Request requests[3];
    MPI_Barrier_init(comm, MPI_INFO_NULL, &requests[0]);
    FOR(i, 2) {
        if (rank == 0) MPI_Send_init(data, 1, pair, 1, 0, comm, &requests[1 + i]); /* here */
        if (rank == 1) MPI_Recv_init(data, 1, pair, 0, 0, comm, &requests[1 + i]); /* here */
    }
    MPI_Type_free(&pair);
    MPI_Comm_free(&comm);
    FOR(i, 3) {
        MPI_Start(&requests[i]);
        await(&requests[i]);
        MPI_Request_free(&requests[i]);
    }
    return MPI_Finalize();
}
