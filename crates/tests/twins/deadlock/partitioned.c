/* One partition is never declared ready.
 * Report:   rank 0 waits in MPI_Wait at @1 (main) for its own MPI_Pready, to send partitions to rank 1
 * Report:   rank 1 waits in MPI_Wait at @1 (main) for partitions from rank 0 with tag 3
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Request request;
    if (rank == 0) MPI_Psend_init(many[0], 2, 1, MPI_INT, 1, 3, WORLD, MPI_INFO_NULL, &request);
    if (rank == 1) MPI_Precv_init(many[0], 2, 1, MPI_INT, 0, 3, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) FOR(i, 2 - WRONG) MPI_Pready(i, request);
    MPI_Wait(&request, IGNORE); /* here */
    MPI_Request_free(&request);
    return MPI_Finalize();
}
