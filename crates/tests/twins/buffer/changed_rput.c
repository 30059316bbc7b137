/* The request of a put frees its buffer, before the epoch ends.
 * Report: a buffer was changed while it was being sent [changed-buffer]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int value = 1;
    MPI_Request request;
    MPI_Win_lock_all(0, window);
    MPI_Rput(&value, 1, MPI_INT, 0, rank, 1, MPI_INT, window, &request); /* here */
    if (WRONG) value++;
    MPI_Wait(&request, IGNORE); /* here */
    value++;
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
