/* A rank stores to the bytes that another gets in the same epoch. The bytes next to them are free.
 * Needs watchpoints.
 * Report: a rank uses bytes of its window while an access does [conflict]
 * Report: rank 1, store at @2 (main): writes byte 0 of its window
 */
#include "../twin.h"

int main(void) {
    start();
    char *memory, byte;
    MPI_Win window;
    MPI_Win_allocate(2, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    memory[0] = memory[1] = 0;
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Get(&byte, 1, MPI_CHAR, 1, 0, 1, MPI_CHAR, window); /* here */
    if (rank == 1) memory[WRONG ? 0 : 1] = 1;                              /* here */
    MPI_Win_fence(0, window);
    memory[0] = 2;
    MPI_Win_free(&window);
    return MPI_Finalize();
}
