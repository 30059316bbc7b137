/* A barrier does not complete a put.
 * Ranks: 3
 * Report: two accesses to a window conflict, and nothing orders them [conflict]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int data = 0;
    MPI_Win_fence(0, window);
    if (rank == 1) MPI_Put(&data, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* here */
    if (WRONG) MPI_Barrier(WORLD);
    else MPI_Win_fence(0, window);
    if (rank == 2) MPI_Get(&data, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* here */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
