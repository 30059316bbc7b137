/* Two ranks take two locks in different orders.
 * Report:   rank 0 waits in MPI_Win_lock at @1 (main) for the lock of rank 1 on window "accounts", held by rank 1
 * Report:   rank 1 waits in MPI_Win_lock at @1 (main) for the lock of rank 0 on window "accounts", held by rank 0
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Win window = window_named("accounts");
    if (WRONG) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    MPI_Barrier(WORLD);
    if (!WRONG) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, WRONG ? 1 - rank : 1, 0, window); /* here */
    FOR(target, 2) MPI_Win_unlock(target, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
