/* One side forgets to start its persistent request.
 * Report:   rank 0 waits in MPI_Finalize at @2 (main) for rank 1 to call it too
 * Report:   rank 1 waits in MPI_Waitany at @1 (main) for a message from rank 0 with tag 6 on MPI_COMM_WORLD
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Request request;
    if (rank == 0) MPI_Send_init(&value, 1, MPI_INT, 1, 6, WORLD, &request);
    if (rank == 1) MPI_Recv_init(&value, 1, MPI_INT, 0, 6, WORLD, &request);
    if (!WRONG || rank == 1) MPI_Start(&request);
    MPI_Waitany(1, &request, &(int){0}, IGNORE); /* here */
    MPI_Request_free(&request);
    return MPI_Finalize(); /* here */
}
