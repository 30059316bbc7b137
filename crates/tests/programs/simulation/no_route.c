/* Ranks 1 and 2 meet, while rank 0 has run ahead to the end of its session and stays alive.
 * Ranks: custom */
#include "check.h"
#include <tutti_sim.h>

int main(void) {
    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Group all = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    if (GET(int, MPI_Group_rank, all) == 0) {
        TUTTI_FLOPS(5) abort();
    } else {
        MPI_Group pair = GET(MPI_Group, MPI_Group_excl, all, 1, INTS(0));
        MPI_Barrier(GET(MPI_Comm, MPI_Comm_create_from_group, pair, "pair", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL));
    }
    MPI_Session_finalize(&session);
    return pause();
}
