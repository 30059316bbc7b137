/* One rank probes for a tag that is never sent, and the other for the answer.
 * Report:   rank 0 waits in MPI_Mprobe at @1 (main) for a message from rank 1 with tag 0 on MPI_COMM_WORLD
 * Report:   rank 1 waits in MPI_Probe at @2 (main) for a message from rank 0 with tag 2 on MPI_COMM_WORLD
 * Report: unmatched messages that nearly fit:
 * Report:   rank 1: a message from rank 0 with tag 1 on MPI_COMM_WORLD (4 bytes) has another tag
 */
#include "deadlock.h"

int main(void) {
    start();
    if (rank == 0) {
        send_int(1, 1, 1, WORLD);
        MPI_Message message;
        MPI_Mprobe(1, 0, WORLD, &message, IGNORE); /* here */
        MPI_Mrecv(&value, 1, MPI_INT, &message, IGNORE);
    } else {
        MPI_Probe(0, WRONG ? 2 : 1, WORLD, IGNORE); /* here */
        send_int(receive_int(0, 1, WORLD), 0, 0, WORLD);
    }
    return MPI_Finalize();
}
