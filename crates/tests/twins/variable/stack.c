/* A receive allows for more than a caller's array holds, though its message is short.
 * Unoptimized.
 * Report: error: a buffer is too small [buffer-size]
 * Report: buf has 5 MPI_INT, which need 20 bytes, but `values` has 16
 */
#include "../twin.h"

static void receive(int *values, int count) {
    MPI_Recv(values, count, MPI_INT, 0, 0, WORLD, IGNORE); /* here */
}

int main(void) {
    start();
    int values[4] = {0};
    if (rank == 0) MPI_Send(values, 4, MPI_INT, 1, 0, WORLD);
    if (rank == 1) receive(values, WRONG ? 5 : 4);
    return MPI_Finalize();
}
