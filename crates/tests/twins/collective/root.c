/* Each rank takes itself for the root.
 * Ranks: 2
 * Options: --check
 * Status: 1
 * Report: disagree on its root [collective]
 * Report: has root 0
 * Report: has root 1
 * Report: 1 error and 0 warnings
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    MPI_Bcast(&data, 1, MPI_INT, WRONG ? rank : 0, WORLD); /* here */
    return MPI_Finalize();
}
