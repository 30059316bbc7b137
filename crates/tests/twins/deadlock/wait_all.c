/* Of three requests, two can never complete.
 * Report:   rank 0 waits in MPI_Waitall at @1 (main)
 * Report:     for a message from rank 1 with tag 1 on MPI_COMM_WORLD
 * Report:     for rank 1 to receive a message with tag 2 on MPI_COMM_WORLD (4 bytes)
 * Report:   rank 1 waits in MPI_Finalize at @2 (main) for rank 0 to call it too
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Request requests[3];
    if (rank == 0) {
        FOR(i, 2) MPI_Irecv(&many[0][i], 1, MPI_INT, 1, i, WORLD, &requests[i]);
        MPI_Issend(&value, 1, MPI_INT, 1, 2, WORLD, &requests[2]);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE); /* here */
    } else {
        send_int(1, 0, 0, WORLD);
        if (!WRONG) send_int(receive_int(0, 2, WORLD), 0, 1, WORLD);
    }
    return MPI_Finalize(); /* here */
}
