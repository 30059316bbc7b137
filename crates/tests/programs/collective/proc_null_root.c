/* On an intercommunicator, a rank whose root is MPI_PROC_NULL may pass anything else, and no rank has a
 * block of its own to alias.
 * Ranks: 3 */
#include "check.h"

int main(void) {
    start();
    MPI_Comm inter = intercomm_at(2);
    int value = rank == 0 ? 7 : 0, sum = 0, root = rank == 0 ? MPI_ROOT : 0;
    if (rank == 1) {
        MPI_Bcast(NULL, -1, MPI_DATATYPE_NULL, MPI_PROC_NULL, inter);
        MPI_Reduce(NULL, NULL, 0, MPI_BYTE, MPI_SUM, MPI_PROC_NULL, inter);
    } else {
        MPI_Bcast(&value, 1, MPI_INT, root, inter);
        MPI_Reduce(&value, &sum, 1, MPI_INT, MPI_SUM, root, inter);
    }
    if (rank == 0) EQUAL(sum, 7);
    int ends[3] = {-1, rank, rank}; /* on rank 1, the send buffer lies just behind the receive buffer */
    MPI_Allgather(&ends[rank == 2 ? 2 : 1], 1, MPI_INT, ends, 1, MPI_INT, inter);
    EQUAL(ends[0], rank == 2 ? 0 : 2);
    EQUAL(sum_over(inter, 1), rank < 2 ? 1 : 2);
    return MPI_Finalize();
}
