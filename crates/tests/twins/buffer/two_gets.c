/* Two gets have one buffer, and the first is not complete.
 * Report: two operations that are pending together receive into the same memory [overlapping-buffers]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int data;
    MPI_Request request;
    MPI_Win_lock_all(0, window);
    MPI_Rget(&data, 1, MPI_INT, 0, 0, 1, MPI_INT, window, &request); /* here */
    if (!WRONG) await(&request);
    MPI_Get(&data, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* here */
    await(&request);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
