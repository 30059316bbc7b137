/* Concurrent accumulates must have the same operation.
 * Report: two accesses to a window conflict, and nothing orders them [conflict]
 * Report: applies MPI_SUM
 * Report: applies MPI_PROD
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    MPI_Op op = WRONG && rank == 1 ? MPI_PROD : MPI_SUM;
    MPI_Win_fence(0, window);
    MPI_Accumulate(&size, 1, MPI_INT, 0, 0, 1, MPI_INT, op, window); /* here */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
