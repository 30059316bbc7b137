/* Rank 2 ends, and then the others shrink the world and say how many they are. The argument says how it goes:
 *   abort-half, abort-all   it aborts a communicator of the ranks from 2 on, or the world
 *   errors-abort            it makes a mistake on MPI_COMM_SELF, under MPI_ERRORS_ABORT
 *   deadlock, mismatch      it is killed, and the survivors then wait for each other, or disagree on a type
 *   crash                   it writes to a null pointer
 *   revoke                  nobody ends: rank 0 revokes a communicator on which it has sent a message in vain
 *   reset                   rank 0 of two ends its TCP connections
 *   cut                     all talk, after a line from rank 0, until the test cuts a host off
 * Ranks: custom */
#include "check.h"

#include <mpi-ext.h>
#include <sys/socket.h>

int main(int argc, char **argv) {
    const char *mode = argv[1];
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(SELF, MPI_ERRORS_ABORT);
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, rank >= 2, 0, &half);
    MPIX_Comm_agree(WORLD, &(int){1});
    if (!strcmp(mode, "cut")) {
        if (rank == 0) puts("connected"), fflush(stdout);
        enum { COUNT = 100000 };
        int *values = sequence(COUNT, 0), *sums = sequence(COUNT, 0);
        while (MPI_Allreduce(values, sums, COUNT, MPI_INT, MPI_SUM, WORLD) == MPI_SUCCESS) {
            FOR(i, COUNT) EQUAL(sums[i], size * i);
            usleep(1000);
        }
        MPIX_Comm_revoke(WORLD);
    } else if (!strcmp(mode, "revoke")) {
        if (rank == 0) send_int(0, 1, 0, half), MPIX_Comm_revoke(half);
    } else if (!strcmp(mode, "reset")) {
        FOR(fd, rank == 0 ? 100 : 0) {
            struct sockaddr_storage peer;
            bool is_connected = !getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
            if (is_connected && peer.ss_family != AF_UNIX) shutdown(fd, SHUT_RDWR);
        }
        /* A shrink keeps a rank that takes part and dies later, so wait for the death. */
        int code = MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        EQUAL(GET(int, MPI_Error_class, code), MPIX_ERR_PROC_FAILED);
    } else if (rank == 2) {
        if (!strcmp(mode, "crash")) *(volatile int *)(argv[argc]) = 1;
        if (!strcmp(mode, "abort-half")) MPI_Abort(half, 5);
        if (!strcmp(mode, "abort-all")) MPI_Abort(WORLD, 5);
        if (!strcmp(mode, "errors-abort")) send_int(0, 1, 0, SELF);
        raise(SIGKILL);
    } else if (rank > 2) {
        pause();
    }

    MPI_Comm survivors = GET(MPI_Comm, MPIX_Comm_shrink, WORLD);
    int me = rank_in(survivors);
    if (!strcmp(mode, "deadlock")) receive_int(1 - me, 0, survivors);
    if (!strcmp(mode, "mismatch") && me == 0) MPI_Send(&(float){1}, 1, MPI_FLOAT, 1, 0, survivors);
    if (!strcmp(mode, "mismatch") && me == 1) receive_int(0, 0, survivors);
    printf("%d survive\n", sum_over(survivors, 1));
    MPI_Comm_free(&survivors);
    if (half != MPI_COMM_NULL) MPI_Comm_free(&half);
    MPI_Finalize();
}
