/* A target exposes its window to the wrong origin.
 * Ranks: 3
 * Report:   rank 0 waits in MPI_Win_wait at @1 (main) for rank 2 to call MPI_Win_complete on window "edge"
 * Report:   rank 1 waits in MPI_Win_start at @2 (main) for rank 0 to call MPI_Win_post on window "edge"
 * Report:   rank 2 waits in MPI_Win_free at @3 (main) for ranks 0-1 to join the collective on window "edge"
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Win window = window_named("edge");
    if (rank == 0) {
        MPI_Win_post(group_of(WRONG ? 2 : 1), 0, window);
        MPI_Win_wait(window); /* here */
    } else if (rank == 1) {
        MPI_Win_start(group_of(0), 0, window); /* here */
        MPI_Win_complete(window);
    }
    MPI_Win_free(&window); /* here */
    return MPI_Finalize();
}
