/* In a job that uses only sessions, the first rank waits for the last, which is killed once the others have left. With the
 * argument "stop", it is only stopped for a while, and then answers. With "linger", it answers and finalizes a little later.
 * Ranks: custom */
#include "check.h"

static void stop_for(unsigned seconds) {
    pid_t parent = getpid();
    if (fork() == 0) sleep(seconds), _exit(kill(parent, SIGCONT));
    raise(SIGSTOP);
}

int main(int argc, char **argv) {
    signal(SIGUSR1, SIG_IGN);
    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Group all = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_create_from_group, all, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    rank = GET(int, MPI_Comm_rank, comm), size = GET(int, MPI_Comm_size, comm);
    if (rank == size - 1) {
        usleep(500000);
        if (argc < 2) raise(SIGKILL);
        if (!strcmp(argv[1], "stop")) stop_for(8);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, comm);
        usleep(300000);
    } else if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, comm, MPI_STATUS_IGNORE);
    }
    return MPI_Session_finalize(&session);
}
