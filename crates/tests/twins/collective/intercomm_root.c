/* Two ranks of one group pass MPI_ROOT.
 * Ranks: 3
 * Report: disagree on its root [collective]
 * Report: MPI_ROOT
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0, roots[] = {MPI_ROOT, WRONG ? MPI_ROOT : MPI_PROC_NULL, 0};
    MPI_Comm both = intercomm_at(2);
    MPI_Bcast(&data, 1, MPI_INT, roots[rank], both); /* here */
    MPI_Comm_free(&both);
    return MPI_Finalize();
}
