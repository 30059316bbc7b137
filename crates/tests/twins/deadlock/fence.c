/* Only the origin calls the closing fence.
 * Report:   rank 0 waits in MPI_Win_fence at @1 (main) for rank 1 to join the collective on window "field"
 * Report:   rank 1 waits in MPI_Barrier at @2 (main) for rank 0 to join the collective on MPI_COMM_WORLD
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Win window = window_named("field");
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    if (!WRONG || rank == 0) MPI_Win_fence(0, window); /* here */
    MPI_Barrier(WORLD); /* here */
    MPI_Win_free(&window);
    return MPI_Finalize();
}
