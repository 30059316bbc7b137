/* A query for MPI_PROC_NULL on a created window means rank 0 on every rank, and only rank 0 has that memory.
 * Ranks: 3 */
#include "check.h"

int main(void) {
    char memory[16];
    void *base;
    MPI_Aint bytes;
    int unit;
    start();
    MPI_Win win = GET(MPI_Win, MPI_Win_create, memory, 10 + rank, 1, MPI_INFO_NULL, WORLD);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &base);
    EQUAL(bytes, rank == 0 ? 10 : 0);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
