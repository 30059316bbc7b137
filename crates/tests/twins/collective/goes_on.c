/* Two collectives come in different orders, and the job goes on. That is one mistake, whatever follows.
 * Report: ranks call different collectives, or call them in a different order [collective]
 */
#include "../twin.h"

int main(void) {
    start();
    int flag = 1;
    MPI_Request request;
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    if (WRONG && rank == 1) MPI_Barrier(comm);
    MPI_Iallreduce(MPI_IN_PLACE, &flag, 1, MPI_INT, MPI_BAND, comm, &request);
    if (!WRONG || rank == 0) MPI_Barrier(comm);
    MPI_Wait(&request, IGNORE);
    MPI_Comm_free(&comm);
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
