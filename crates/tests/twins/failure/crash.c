/* A rank dies for a reason that is not MPI's, so the check has seen only a part of the program.
 * Report: the job failed, and the check found no further cause
 * Findings: the job failed
 * Status: 137
 */
#include <signal.h>

#include "../twin.h"

int main(void) {
    start();
    if (WRONG && rank == 1) raise(SIGKILL);
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
