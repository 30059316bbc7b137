/* A block of longs is summed as integers.
 * Unoptimized.
 * Report: warning: a buffer seems not to be of its datatype [suspect-buffer]
 * Report: but what `sums` points to has long
 */
#include "../twin.h"

int main(void) {
    start();
    long *sums = calloc(4, sizeof *sums);
    MPI_Allreduce(MPI_IN_PLACE, sums, 4, WRONG ? MPI_INT : MPI_LONG, MPI_SUM, WORLD); /* here */
    free(sums);
    return MPI_Finalize();
}
