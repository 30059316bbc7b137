/* Each rank takes the other for the root.
 * Report:   ranks 0-1 wait in MPI_Bcast at @1 (main) for a collective on MPI_COMM_WORLD that all have joined; do their calls agree?
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Bcast(&value, 1, MPI_INT, WRONG ? 1 - rank : 0, WORLD); /* here */
    return MPI_Finalize();
}
