/* Both ranks receive before they send.
 * Ranks: 2
 * Report:   rank 0 waits in MPI_Recv at @1 (main) for a message from rank 1 with tag 5 on MPI_COMM_WORLD
 * Report:   rank 1 waits in MPI_Recv at @1 (main) for a message from rank 0 with tag 5 on MPI_COMM_WORLD
 */
#include "deadlock.h"

int main(void) {
    start();
    if (!WRONG) send_int(1, 1 - rank, 5, WORLD);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 5, WORLD, IGNORE); /* here */
    if (WRONG) send_int(1, 1 - rank, 5, WORLD);
    return MPI_Finalize();
}
