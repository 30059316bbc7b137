/* A fence completes a put. One under a lock does not count.
 * Report: a fence completes an access, but asserts that none precedes it [assertion]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    MPI_Win_lock_all(0, window);
    MPI_Put(&rank, 1, MPI_INT, 1 - rank, 1, 1, MPI_INT, window);
    MPI_Win_unlock_all(window);
    MPI_Barrier(WORLD);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window); /* here */
    MPI_Win_fence(WRONG ? MPI_MODE_NOPRECEDE : 0, window);       /* here */
    MPI_Win_free(&window);
    return MPI_Finalize();
}
