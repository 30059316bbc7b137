/* Shared locks do not keep two puts apart.
 * Report: two accesses to a window conflict, and nothing orders them [conflict]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    MPI_Win_lock(WRONG ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* here */
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
