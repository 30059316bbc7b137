/* No form of barrier lets a rank leave before the last has come.
 * Ranks: 2 5 */
#include "check.h"

int main(void) {
    start();
    FOR(inter, 2) {
        MPI_Comm comm = inter ? intercomm_at(1) : GET(MPI_Comm, MPI_Comm_dup, WORLD);
        MPI_Request request, persistent = GET(MPI_Request, MPI_Barrier_init, comm, MPI_INFO_NULL);
        FOR(form, 3)
            FOR(late, size) {
                CONTEXT("(inter %d, form %d, late %d)", inter, form, late);
                if (rank == late) usleep(5000);
                double came = host_time();
                if (form == 0) MPI_Barrier(comm);
                if (form == 1) MPI_Ibarrier(comm, &request), await(&request);
                if (form == 2) MPI_Start(&persistent), await(&persistent);
                double left = host_time();
                MPI_Bcast(&came, 1, MPI_DOUBLE, late, WORLD);
                if (!inter || (rank == 0) != (late == 0)) CHECK(left >= came);
            }
        MPI_Request_free(&persistent);
        MPI_Comm_free(&comm);
    }
    return MPI_Finalize();
}
