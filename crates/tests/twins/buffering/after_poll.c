/* A rank may wait for a send once a poll has shown that a later one is complete: without buffering, that one was received.
 * The wrong program also sends first afterwards, which such a poll must not hide.
 * Report: these calls wait for each other unless a send is buffered [buffering]
 */
#include "../twin.h"

static void receive_both(void) {
    receive_int(1 - rank, 0, WORLD);
    receive_int(1 - rank, 1, WORLD);
}

int main(void) {
    start();
    int out = 0, is_sent = 0, has_come = 0;
    MPI_Request first, second;
    MPI_Isend(&out, 1, MPI_INT, 1 - rank, 0, WORLD, &first);
    MPI_Isend(&out, 1, MPI_INT, 1 - rank, 1, WORLD, &second);
    while (MPI_Test(&second, &is_sent, IGNORE), !is_sent) {
        if (has_come) continue;
        MPI_Iprobe(1 - rank, 0, WORLD, &has_come, IGNORE);
        if (has_come) receive_both();
    }
    MPI_Wait(&first, IGNORE);
    if (!has_come) receive_both();

    if (rank == 1 && !WRONG) receive_int(0, 2, WORLD);
    MPI_Send(&out, 1, MPI_INT, 1 - rank, 2, WORLD); /* here */
    if (rank == 0 || WRONG) receive_int(1 - rank, 2, WORLD);
    return MPI_Finalize();
}
