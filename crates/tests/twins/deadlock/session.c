/* A rank finalizes its session and exits without sending.
 * Report:   rank 0 has exited
 * Report:   rank 1 waits in MPI_Recv at @1 (main) for a message from rank 0 with tag 1 on unnamed communicator 1
 */
#include "deadlock.h"

int main(void) {
    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Group all = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_create_from_group, all, "twin", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    if (rank_in(comm) == 0) FOR(tag, 2 - WRONG) send_int(1, 1, tag, comm);
    if (rank_in(comm) == 1) FOR(tag, 2) MPI_Recv(&value, 1, MPI_INT, 0, tag, comm, IGNORE); /* here */
    MPI_Comm_free(&comm);
    return MPI_Session_finalize(&session);
}
