/* The result of a get lies in the bytes that the other rank gets.
 * Report: a rank uses bytes of its window while an access does [conflict]
 */
#include "../twin.h"

int main(void) {
    start();
    static int cells[2];
    MPI_Win window = GET(MPI_Win, MPI_Win_create, cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, WORLD);
    MPI_Win_fence(0, window);
    MPI_Get(&cells[WRONG ? 0 : 1], 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window); /* here */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
