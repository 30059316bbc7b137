/* Collectives on two communicators come in different orders.
 * Report:   rank 0 waits in MPI_Barrier at @1 (main) for rank 1 to join the collective on unnamed communicator 1
 * Report:   rank 1 waits in MPI_Barrier at @1 (main) for rank 0 to join the collective on unnamed communicator 2
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Comm comms[] = {GET(MPI_Comm, MPI_Comm_dup, WORLD), GET(MPI_Comm, MPI_Comm_dup, WORLD)};
    FOR(i, 2) MPI_Barrier(comms[WRONG ? i ^ rank : i]); /* here */
    return MPI_Finalize();
}
