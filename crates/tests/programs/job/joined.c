/* Each rank prints what its launcher told it, and exits with the status in the argument.
 * Ranks: custom */
#include "check.h"

static int attribute(int key) {
    int *value, set;
    MPI_Comm_get_attr(WORLD, key, &value, &set);
    return set ? *value : -1;
}

/* A ring whose connections are first used after MPI has ended once. */
static void another_session(void) {
    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Group group = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_create_from_group, group, "again", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    send_int(rank, next_rank(), 0, comm);
    EQUAL(receive_int(previous_rank(), 0, comm), previous_rank());
    MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Session_finalize(&session);
}

int main(int argc, char **argv) {
    start();
    if (!strcmp(argv[1], "child")) {
        EQUAL(size, 1);
        return MPI_Finalize();
    }
    char host[MPI_MAX_PROCESSOR_NAME], child[PATH_MAX];
    MPI_Get_processor_name(host, &(int){0});
    MPI_Comm local = GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL);
    printf("%d of %d: %d on %s, program %d, universe %d\n", rank, size, size_of(local), host,
           attribute(MPI_APPNUM), attribute(MPI_UNIVERSE_SIZE));
    fflush(stdout);
    EQUAL(sum_over(WORLD, 1), size);
    snprintf(child, sizeof child, "'%s' child", argv[0]);
    EQUAL(system(child), 0);
    MPI_Finalize();
    another_session();
    return atoi(argv[1]);
}
