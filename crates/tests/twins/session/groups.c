/* A communicator is made from the world and from a group of a session.
 * Report: one call mixes objects of two sessions [session]
 * Report: come from a session and from MPI_Init
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Group group = WRONG ? GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD")
                            : GET(MPI_Group, MPI_Comm_group, WORLD);
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_create, WORLD, group); /* here */
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    return MPI_Finalize();
}
