/* Once a wildcard receive is freed, nobody can tell which message it gets.
 * Report: warning: a message went unchecked
 * Findings: 0 errors and 2 warnings
 */
#include "../twin.h"

int main(void) {
    start();
    static int data;
    MPI_Request request;
    if (rank == 0) {
        MPI_Ssend(&data, 1, MPI_INT, 1, 0, WORLD); /* here */
    } else {
        MPI_Irecv(&data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
        WRONG ? MPI_Request_free(&request) : MPI_Wait(&request, IGNORE);
    }
    return MPI_Finalize();
}
