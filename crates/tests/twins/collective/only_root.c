/* Only the root calls a broadcast.
 * Status: any
 * Report: a rank never calls a collective that another does [collective]
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    if (rank == 0 || !WRONG) MPI_Bcast(&data, 1, MPI_INT, 0, WORLD); /* here */
    return MPI_Finalize(); /* here */
}
