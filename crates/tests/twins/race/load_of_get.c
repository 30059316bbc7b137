/* The result of a get is read before the fence.
 * Needs watchpoints. Unoptimized.
 * Report: the program touches a buffer that a pending operation writes [race]
 * Report: rank 0, load or store at @2 (main): touches its byte 0
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int value = -1, seen = 0;
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Get(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* here */
    if (!WRONG) MPI_Win_fence(0, window);
    if (rank == 0) seen = value; /* here */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize() + (!WRONG && seen);
}
