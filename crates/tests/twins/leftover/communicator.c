/* A communicator is never freed, which leaves the exit code alone.
 * Ranks: 2
 * Options: --check
 * Status: 0
 * Report: warning: a communicator was never freed [leak]
 * Report: 0 errors and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Comm comm;
    MPI_Comm_split(WORLD, rank == 0 ? MPI_UNDEFINED : 0, 0, &comm); /* here */
    if (!WRONG && comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
    return MPI_Finalize();
}
