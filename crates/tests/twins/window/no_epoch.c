/* A put comes before the first fence.
 * Status: any
 * Report: a window is not in the epoch that a call needs [epoch]
 * Report: no access epoch is open to rank 1
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int data = 0;
    if (!WRONG) MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(&data, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* here */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
