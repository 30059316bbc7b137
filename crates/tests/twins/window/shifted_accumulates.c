/* Accumulates are atomic only element by element.
 * Report: the elements of two accumulates do not line up, and nothing orders them [conflict]
 */
#include "../twin.h"

int main(void) {
    start();
    static int cells[4];
    int ones[2] = {1, 1}, shift = WRONG ? 2 : sizeof(int);
    MPI_Win window = GET(MPI_Win, MPI_Win_create, cells, sizeof cells, 1, MPI_INFO_NULL, WORLD);
    MPI_Win_fence(0, window);
    MPI_Accumulate(ones, 2, MPI_INT, 0, rank * shift, 2, MPI_INT, MPI_SUM, window); /* here */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
