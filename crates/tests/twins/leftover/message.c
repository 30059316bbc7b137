/* One message more is sent than received.
 * Report: a message was never received [lost-message]
 * Report: with tag 2
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    if (rank == 0)
        FOR(tag, 3) MPI_Send(&data, 1, MPI_INT, 1, tag, WORLD); /* here */
    if (rank == 1)
        FOR(i, WRONG ? 2 : 3) receive_int(0, MPI_ANY_TAG, WORLD);
    return MPI_Finalize(); /* here */
}
