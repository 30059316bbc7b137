/* One call waits for requests of two sessions.
 * Report: one call mixes objects of two sessions [session]
 * Report: come from two sessions
 */
#include "../twin.h"

int main(void) {
    MPI_Session sessions[2];
    MPI_Comm comms[2];
    MPI_Request requests[2];
    FOR(i, 2) {
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &sessions[i]);
        MPI_Group group = GET(MPI_Group, MPI_Group_from_session_pset, sessions[i], "mpi://WORLD");
        MPI_Comm_create_from_group(group, i ? "b" : "a", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comms[i]);
        MPI_Group_free(&group);
        MPI_Ibarrier(comms[i], &requests[i]);
    }
    if (WRONG) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* here */
    FOR(i, 2) {
        await(&requests[i]);
        MPI_Comm_free(&comms[i]);
        MPI_Session_finalize(&sessions[i]);
    }
}
