/* A broadcast is shorter than its receivers expect, which only a message may be.
 * The program ignores the error.
 * Report: the ranks of a collective disagree on a count [collective]
 * Report: gives 2 MPI_INT
 * Report: takes 4 MPI_INT
 * Report: a call returned MPI_ERR_COUNT, and the program went on [returned-error]
 * Findings: 1 error and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int data[4] = {0};
    MPI_Bcast(data, WRONG && rank == 0 ? 2 : 4, MPI_INT, 0, WORLD); /* here */
    return MPI_Finalize();
}
