/* A window lies on the stack of a function that has returned.
 * Report: a window has outlived its memory [window-memory]
 * Report: finds that the function whose variable it was has returned
 */
#include "../twin.h"

__attribute__((noinline)) static MPI_Win open_window(int *given) {
    int own[2] = {0};
    return GET(MPI_Win, MPI_Win_create, WRONG ? own : given, sizeof own, 1, MPI_INFO_NULL, WORLD); /* here */
}

__attribute__((noinline)) static void fence_below(MPI_Win window) {
    volatile char room[4096] = {0};
    MPI_Win_fence(room[0], window); /* here */
}

int main(void) {
    start();
    int memory[2] = {0};
    MPI_Win window = open_window(memory);
    fence_below(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
