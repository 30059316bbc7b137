/* The least of unsigned numbers is taken as if they had signs.
 * Report: warning: a buffer and its datatype differ in signedness [suspect-buffer]
 */
#include "../twin.h"

unsigned least = 1;

int main(void) {
    start();
    MPI_Allreduce(MPI_IN_PLACE, &least, 1, WRONG ? MPI_INT : MPI_UNSIGNED, MPI_MIN, WORLD); /* here */
    return MPI_Finalize();
}
