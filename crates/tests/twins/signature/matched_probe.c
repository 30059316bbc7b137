/* The message of a matching probe is received with another type.
 * Report: a send and its receive differ in type [signature]
 * Report: MPI_Mrecv
 * Findings: 1 error and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    long data = 0;
    MPI_Message message;
    if (rank == 0) {
        MPI_Send(&data, 1, MPI_LONG, 1, 0, WORLD); /* here */
    } else {
        MPI_Mprobe(0, MPI_ANY_TAG, WORLD, &message, IGNORE);
        MPI_Mrecv(&data, 1, WRONG ? MPI_DOUBLE : MPI_LONG, &message, IGNORE); /* here */
    }
    return MPI_Finalize();
}
