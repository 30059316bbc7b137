/* A rank keeps its lock through a barrier.
 * Ranks: 3
 * Report:   ranks 0, 2 wait in MPI_Barrier at @2 (main) for rank 1 to join the collective on MPI_COMM_WORLD
 * Report:   rank 1 waits in MPI_Win_lock_all at @1 (main) for the lock of rank 0 on window "queue", held by rank 2
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Win window = window_named("queue");
    if (rank == 2) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(WORLD);
    if (!WRONG && rank == 2) MPI_Win_unlock(0, window);
    if (rank == 1) {
        MPI_Win_lock_all(0, window); /* here */
        MPI_Win_unlock_all(window);
    }
    MPI_Barrier(WORLD); /* here */
    MPI_Win_free(&window);
    return MPI_Finalize();
}
