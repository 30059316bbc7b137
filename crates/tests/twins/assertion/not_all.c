/* Only one rank says that its fence is the last.
 * Report: only some ranks of a fence assert MPI_MODE_NOSUCCEED [assertion]
 * Report: rank 1, MPI_Win_fence at @1 (main): does not assert MPI_MODE_NOSUCCEED
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    MPI_Win_fence(0, window);
    MPI_Win_fence(rank == 0 || !WRONG ? MPI_MODE_NOSUCCEED : 0, window); /* here */
    MPI_Win_free(&window);
    return MPI_Finalize();
}
