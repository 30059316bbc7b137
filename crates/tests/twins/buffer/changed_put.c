/* The origin buffer of a put is reused within the epoch.
 * Report: a buffer was changed while it was being sent [changed-buffer]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int data = 1;
    MPI_Win_lock_all(0, window);
    MPI_Put(&data, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window); /* here */
    if (!WRONG) MPI_Win_flush_local(1 - rank, window);
    data++;
    MPI_Win_unlock_all(window); /* here */
    MPI_Win_free(&window);
    return MPI_Finalize();
}
