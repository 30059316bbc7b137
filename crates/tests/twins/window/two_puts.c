/* Two ranks put to the same place between fences.
 * Ranks: 3
 * Report: two accesses to a window conflict, and nothing orders them [conflict]
 * Report: both use its bytes 4 to 7
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int data[2] = {0};
    MPI_Win_fence(0, window);
    if (rank == 1) MPI_Put(data, 2, MPI_INT, 0, 0, 2, MPI_INT, window); /* here */
    if (rank == 2) MPI_Put(data, 2, MPI_INT, 0, WRONG ? 1 : 2, 2, MPI_INT, window); /* here */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
