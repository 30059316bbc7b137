/* The count of a gather is that of one block, not of all.
 * Status: any
 * Report: the ranks of a collective disagree on a count [collective]
 */
#include "../twin.h"

int main(void) {
    start();
    int out = 0, in[4];
    MPI_Gather(&out, 1, MPI_INT, in, WRONG ? size : 1, MPI_INT, 0, WORLD); /* here */
    return MPI_Finalize();
}
