/* A window is never freed.
 * Report: warning: a window was never freed [leak]
 */
#include "../twin.h"

int main(void) {
    start();
    static int memory;
    MPI_Win window;
    MPI_Win_create(&memory, sizeof memory, 1, MPI_INFO_NULL, WORLD, &window); /* here */
    if (!WRONG) MPI_Win_free(&window);
    return MPI_Finalize();
}
