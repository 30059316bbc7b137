/* Prints what the costliest rank holds after an allreduce and a ring exchange, and again once everyone has sent to
 * everyone: its connections, and its KiB of private and shared memory. With an argument it only starts and ends. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;

static void report(void) {
    long figures[2] = {0, 0}, kib;
    for (int fd = 0; fd < 2 * size + 100; fd++) {
        struct sockaddr_storage peer;
        socklen_t length = sizeof peer;
        figures[0] += !getpeername(fd, (struct sockaddr *)&peer, &length) && peer.ss_family != AF_UNIX;
    }
    char line[200];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (sscanf(line, "RssAnon: %ld", &kib) == 1 || sscanf(line, "RssShmem: %ld", &kib) == 1) figures[1] += kib;
    if (status) fclose(status);
    MPI_Allreduce(MPI_IN_PLACE, figures, 2, MPI_LONG, MPI_MAX, WORLD);
    if (rank == 0) printf("%ld %ld\n", figures[0], figures[1]);
}

static void shift(int distance) {
    int value = rank, from = (rank + size - distance) % size;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, (rank + distance) % size, 0, from, 0, WORLD, MPI_STATUS_IGNORE);
    if (value != from) MPI_Abort(WORLD, 2);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (argc == 1) {
        MPI_Allreduce(MPI_IN_PLACE, &(double){1}, 1, MPI_DOUBLE, MPI_SUM, WORLD);
        shift(1);
        report();
        for (int distance = 1; distance < size; distance++) shift(distance);
        report();
    }
    return MPI_Finalize();
}
