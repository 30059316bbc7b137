/* A block is sent after it has been freed.
 * Report: a buffer has been freed [buffer-size]
 */
#include "../twin.h"

int main(void) {
    start();
    static int in[8];
    /* The library's own blocks are smaller, and do not get as far as the middle of this one. */
    int *volatile block = calloc(25000, sizeof(int)), *volatile after = malloc(100000);
    if (WRONG && rank == 0) free(block);
    if (rank == 0) MPI_Send(block + 20000, 8, MPI_INT, 1, 0, WORLD); /* here */
    if (rank == 1) MPI_Recv(in, 8, MPI_INT, 0, 0, WORLD, IGNORE);
    free(after);
    return MPI_Finalize();
}
