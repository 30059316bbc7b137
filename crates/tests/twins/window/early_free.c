/* Memory is freed just before its window, which is against the standard but seldom does harm.
 * Report: warning: the memory of a window is gone before MPI_Win_free [early-free]
 */
#include "../twin.h"

int main(void) {
    start();
    void *block = GET(void *, MPI_Alloc_mem, 64, MPI_INFO_NULL);
    MPI_Win window = GET(MPI_Win, MPI_Win_create, block, 64, 1, MPI_INFO_NULL, WORLD); /* here */
    if (WRONG) MPI_Free_mem(block);
    MPI_Win_free(&window); /* here */
    if (!WRONG) MPI_Free_mem(block);
    return MPI_Finalize();
}
