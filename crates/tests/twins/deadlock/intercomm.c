/* The leaders of two groups use different tags.
 * Report:   rank 0 waits in MPI_Intercomm_create at @1 (main) for a message from rank 1 with tag 0 on MPI_COMM_WORLD
 * Report:   rank 1 waits in MPI_Intercomm_create at @1 (main) for a message from rank 0 with tag 1 on MPI_COMM_WORLD
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Comm both;
    MPI_Intercomm_create(SELF, 0, WORLD, 1 - rank, WRONG ? rank : 0, &both); /* here */
    return MPI_Finalize();
}
