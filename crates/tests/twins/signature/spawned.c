/* A spawned child receives its parent's integer as a float.
 * Ranks: 1
 * Report: a send and its receive differ in type [signature]
 * Report: rank 0 of spawned job 1, MPI_Recv
 * Findings: 1 error and 1 warning
 */
#include "../twin.h"
#include <errno.h>

int main(void) {
    start();
    int data = 0;
    MPI_Comm other = GET(MPI_Comm, MPI_Comm_get_parent);
    if (other == MPI_COMM_NULL) {
        MPI_Comm_spawn(program_invocation_name, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &other,
                       MPI_ERRCODES_IGNORE);
        MPI_Send(&data, 1, MPI_INT, 0, 0, other); /* here */
    } else {
        MPI_Recv(&data, 1, WRONG ? MPI_FLOAT : MPI_INT, 0, 0, other, IGNORE); /* here */
    }
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
