/* The message that is awaited comes after more short ones than may be buffered.
 * Options: -genv TUTTI_BUFFER_LIMIT 100000
 * Not simulated.
 * Report:   rank 0 waits in MPI_Send at @1 (main) for rank 1 to receive a message with tag 0 on MPI_COMM_WORLD (4096 bytes)
 * Report:   rank 1 waits in MPI_Recv at @2 (main) for a message from rank 0 with tag 1 on MPI_COMM_WORLD
 * Report: unmatched messages that nearly fit:
 * Report:   rank 1: a message from rank 0 with tag 0 on MPI_COMM_WORLD (4096 bytes) has another tag
 */
#include "deadlock.h"

int main(void) {
    start();
    if (rank == 0) {
        if (!WRONG) send_int(1, 1, 1, WORLD);
        FOR(i, 10000) MPI_Send(many[0], 1024, MPI_INT, 1, 0, WORLD); /* here */
        if (WRONG) send_int(1, 1, 1, WORLD);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 1, WORLD, IGNORE); /* here */
        FOR(i, 10000) MPI_Recv(many[0], 1024, MPI_INT, 0, 0, WORLD, IGNORE);
    }
    return MPI_Finalize();
}
