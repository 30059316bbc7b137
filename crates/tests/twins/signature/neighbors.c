/* On a ring of two, each rank is both neighbours of the other, and what goes down arrives from above.
 * Report: the ranks of a collective differ in type [signature]
 */
#include "../twin.h"

int main(void) {
    start();
    _Alignas(int) char out[8] = {0}, in[8];
    int ones[] = {1, 1};
    MPI_Aint places[] = {0, 4};
    MPI_Datatype sent[] = {MPI_INT, MPI_FLOAT}, *taken = WRONG ? sent : TYPES(MPI_FLOAT, MPI_INT);
    MPI_Comm ring = GET(MPI_Comm, MPI_Cart_create, WORLD, 1, INTS(2), INTS(1), 0);
    MPI_Neighbor_alltoallw(out, ones, places, sent, in, ones, places, taken, ring); /* here */
    MPI_Comm_free(&ring);
    return MPI_Finalize();
}
