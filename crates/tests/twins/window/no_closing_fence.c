/* A window is freed before a fence has completed a put.
 * Status: any
 * Report: a window is not in the epoch that a call needs [epoch]
 * Report: close it with MPI_Win_fence
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int data = 0;
    MPI_Win_fence(0, window);
    MPI_Put(&data, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
    if (!WRONG) MPI_Win_fence(0, window);
    MPI_Win_free(&window); /* here */
    return MPI_Finalize();
}
