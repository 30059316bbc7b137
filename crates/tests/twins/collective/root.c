/* Each rank takes itself for the root.
 * Report: disagree on its root [collective]
 * Report: has root 0
 * Report: has root 1
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    MPI_Bcast(&data, 1, MPI_INT, WRONG ? rank : 0, WORLD); /* here */
    return MPI_Finalize();
}
