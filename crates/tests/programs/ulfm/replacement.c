/* Survivors spawn a replacement and merge it in. Then that dies too, and is replaced in turn.
 *
 * Ranks: 3
 * Survives deaths.
 */
#include "ulfm.h"

static MPI_Comm replace(MPI_Comm comm, char *program, char *generation) {
    GIVES(FAILED, MPI_Barrier(comm));
    MPI_Comm survivors = GET(MPI_Comm, MPIX_Comm_shrink, comm), children;
    EQUAL(size_of(survivors), 2);
    WORKS(MPI_Comm_spawn(program, (char *[]){generation, NULL}, 1, MPI_INFO_NULL, 0, survivors, &children,
                         MPI_ERRCODES_IGNORE));
    return GET(MPI_Comm, MPI_Intercomm_merge, children, 0);
}

int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "stillborn")) raise(SIGKILL);
    start();
    return_errors();
    MPI_Comm comm, parent = GET(MPI_Comm, MPI_Comm_get_parent);
    if (parent == MPI_COMM_NULL) {
        kill_rank(WORLD, 0);
        GIVES(FAILED, MPI_Comm_spawn(argv[0], (char *[]){"stillborn", NULL}, 1, MPI_INFO_NULL, 0, SELF, &comm,
                                     MPI_ERRCODES_IGNORE));
        comm = replace(WORLD, argv[0], "first");
    } else {
        MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
        comm = GET(MPI_Comm, MPI_Intercomm_merge, parent, 1);
    }
    if (argc == 1 || !strcmp(argv[1], "first")) {
        EQUAL(sum_over(comm, 1), 3);
        kill_rank(comm, 2);
        comm = replace(comm, argv[0], "second");
    }
    EQUAL(sum_over(comm, rank_in(comm)), 3);
    EQUAL(agreed(comm, ~(1 << rank_in(comm))), ~7);
    if (rank_in(comm) == 2) MPIX_Comm_revoke(comm);
    GIVES(REVOKED, MPI_Barrier(comm));
    return finish(parent == MPI_COMM_NULL);
}
