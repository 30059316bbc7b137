/* Windows in use lose their memory: a short block, a long one, and one with its own mapping.
 * Report: a window has outlived its memory [window-memory]
 * Report: finds that it has been freed
 * Report: 6 times in all
 */
#include "../twin.h"

int main(void) {
    start();
    const int sizes[] = {64, 50000, 1 << 24};
    FOR(i, LENGTH(sizes)) {
        char *block = calloc(sizes[i], 1);
        MPI_Win window = GET(MPI_Win, MPI_Win_create, block, sizes[i], 1, MPI_INFO_NULL, WORLD); /* here */
        MPI_Win_fence(0, window);
        if (WRONG) free(block), block = NULL;
        MPI_Win_fence(0, window); /* here */
        MPI_Win_free(&window);
        free(block);
    }
    return MPI_Finalize();
}
