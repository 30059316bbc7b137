/* Rank 0 says when it is connected to rank 1. Then, as the argument says, both wait (idle), both talk for ever (busy),
 * rank 1 computes for 3 s while more is sent to it than the sockets hold (slow), their connection ends (reset),
 * or rank 1 is stopped as by a debugger: for 4 s before that traffic (paused), or for good (stopped).
 * Ranks: custom */
#include "check.h"

#include <sys/socket.h>

int main(int argc, char **argv) {
    start();
    MPI_Barrier(WORLD);
    if (rank == 0) puts("connected"), fflush(stdout);
    FOR(fd, !strcmp(argv[1], "reset") && rank == 0 ? 100 : 0) {
        struct sockaddr_storage peer;
        if (!getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) && peer.ss_family != AF_UNIX)
            shutdown(fd, SHUT_RDWR);
    }
    bool is_paused = !strcmp(argv[1], "paused"), is_stopped = !strcmp(argv[1], "stopped");
    if (rank == 1 && is_paused && fork() == 0) sleep(4), kill(getppid(), SIGCONT), _exit(0);
    if (rank == 1 && (is_paused || is_stopped)) raise(SIGSTOP);
    if (!strcmp(argv[1], "idle") || !strcmp(argv[1], "reset") || is_stopped) receive_int(1 - rank, 0, WORLD);
    while (!strcmp(argv[1], "busy")) MPI_Barrier(WORLD), usleep(1000);

    enum { COUNT = 15000 };
    int *values = sequence(COUNT, 0);
    if (rank == 1 && !is_paused) sleep(3);
    FOR(i, 1000) {
        if (rank == 0) MPI_Send(values, COUNT, MPI_INT, 1, 0, WORLD);
        else MPI_Recv(memset(values, 0, 8), COUNT, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        IS_SEQUENCE(values, 2, 0);
    }
    MPI_Finalize();
}
