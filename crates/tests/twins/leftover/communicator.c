/* A communicator is never freed, which leaves the exit code alone.
 * Report: warning: a communicator was never freed [leak]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Comm comm;
    MPI_Comm_split(WORLD, rank == 0 ? MPI_UNDEFINED : 0, 0, &comm); /* here */
    if (!WRONG && comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
    return MPI_Finalize();
}
