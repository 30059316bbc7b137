/* A matching probe takes a message that is then not received.
 * Report: a message was never received [lost-message]
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    MPI_Message message;
    if (rank == 0) {
        MPI_Send(&data, 1, MPI_INT, 1, 0, WORLD); /* here */
    } else {
        MPI_Mprobe(0, 0, WORLD, &message, IGNORE); /* here */
        if (!WRONG) MPI_Mrecv(&data, 1, MPI_INT, &message, IGNORE);
    }
    return MPI_Finalize();
}
