/* A rank waits for itself, with or without a launcher.
 * Ranks: 1
 * Report:   rank 0 waits in MPI_Recv at @1 (main) for a message from rank 0 with tag 9 on MPI_COMM_SELF
 */
#include "deadlock.h"

int main(void) {
    start();
    if (!WRONG) send_int(1, 0, 9, SELF);
    MPI_Recv(&value, 1, MPI_INT, 0, 9, SELF, IGNORE); /* here */
    return MPI_Finalize();
}
