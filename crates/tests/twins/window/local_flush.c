/* A rank reads back its own put after a flush that was only local.
 * Report: two accesses to a window conflict, and nothing orders them [conflict]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int out = 0, in;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, window);
    MPI_Put(&out, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window); /* here */
    (WRONG ? MPI_Win_flush_local : MPI_Win_flush)(1 - rank, window);
    MPI_Get(&in, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window); /* here */
    MPI_Win_unlock(1 - rank, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
