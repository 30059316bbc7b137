/* The target of a put has asserted that there will be none. The target of a get may do so.
 * Report: an access writes to a window whose fence has asserted that none will [assertion]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int value = 0;
    FOR(step, 4) {
        int origin = step % 2;
        MPI_Win_fence(rank == origin || WRONG ? MPI_MODE_NOPUT : 0, window);             /* here */
        if (rank == origin) MPI_Put(&size, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window); /* here */
        if (rank != origin) MPI_Get(&value, 1, MPI_INT, origin, 1, 1, MPI_INT, window);
    }
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
