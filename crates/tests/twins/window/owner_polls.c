/* A rank may poll its window for a put under a lock. One that looks only once has forgotten to wait.
 * Needs watchpoints.
 * Report: warning: a rank uses bytes of its window, and no MPI call orders that with an access under a lock
 */
#include "../twin.h"

int main(void) {
    start();
    volatile int *flag;
    MPI_Win window;
    MPI_Win_allocate(sizeof *flag, sizeof *flag, MPI_INFO_NULL, WORLD, &flag, &window);
    *flag = 0;
    MPI_Win_lock_all(0, window);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Put(&size, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* here */
    } else if (WRONG) {
        (void)*flag; /* here */
    } else {
        do MPI_Win_sync(window);
        while (!*flag);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
