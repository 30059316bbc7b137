/* A broadcast into a window stores to it, except at the root.
 * Report: a rank stores to its window, but its next fence asserts that it has not [assertion]
 */
#include "../twin.h"

int main(void) {
    start();
    static int cell;
    MPI_Win window = GET(MPI_Win, MPI_Win_create, &cell, sizeof cell, 1, MPI_INFO_NULL, WORLD);
    MPI_Win_fence(0, window);
    MPI_Bcast(&cell, 1, MPI_INT, 0, WORLD);                           /* here */
    MPI_Win_fence(rank == 0 || WRONG ? MPI_MODE_NOSTORE : 0, window); /* here */
    MPI_Win_fence(MPI_MODE_NOSTORE, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
