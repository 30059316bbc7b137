/* The root expects less from one rank than it sends.
 * Ranks: 3
 * Status: any
 * Report: the ranks of a collective disagree on a count [collective]
 * Report: gives 2 MPI_INT to rank 0
 * Report: takes 1 MPI_INT from rank 2
 */
#include "../twin.h"

int main(void) {
    start();
    int out[2] = {0}, in[6], counts[] = {2, 2, WRONG ? 1 : 2};
    MPI_Gatherv(out, 2, MPI_INT, in, counts, INTS(0, 2, 4), MPI_INT, 0, WORLD); /* here */
    return MPI_Finalize();
}
