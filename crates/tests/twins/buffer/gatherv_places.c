/* The blocks of a gather overlap at the root.
 * Report: two operations that are pending together receive into the same memory [overlapping-buffers]
 */
#include "../twin.h"

int main(void) {
    start();
    int out[2] = {0}, in[4];
    MPI_Gatherv(out, 2, MPI_INT, in, INTS(2, 2), INTS(0, WRONG ? 1 : 2), MPI_INT, 0, WORLD); /* here */
    return MPI_Finalize();
}
