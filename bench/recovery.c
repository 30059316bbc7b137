/* How soon the survivors learn of a death, and how long they then take to revoke, agree and shrink.
 *
 *     recovery MILLISECONDS
 *
 * The last rank kills itself when the others have waited so long for it. Rank 0 prints both times of the
 * slowest survivor, in microseconds. All ranks must be on one host, whose clock they share. */
#include <mpi.h>
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec * 1e-3;
}

int main(int argc, char **argv) {
    int rank, size, flag = 1;
    MPI_Comm comm, survivors, lined_up;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Comm_split(comm, rank == size - 1, 0, &lined_up);
    MPIX_Comm_agree(comm, &flag);

    double death = now() + 1e3 * atof(argv[1]), times[2];
    MPI_Bcast(&death, 1, MPI_DOUBLE, size - 1, comm);
    if (rank == size - 1) {
        struct timespec pause = {0, (death - now() - 500) * 1e3};
        if (pause.tv_nsec > 0) nanosleep(&pause, NULL);
        while (now() < death) {
        }
        raise(SIGKILL);
    }
    if (MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, comm, MPI_STATUS_IGNORE) == MPI_SUCCESS) return 1;
    times[0] = now() - death;

    MPI_Barrier(lined_up);
    double begin = now();
    MPIX_Comm_revoke(comm);
    MPIX_Comm_agree(comm, &flag);
    MPIX_Comm_shrink(comm, &survivors);
    times[1] = now() - begin;

    MPI_Allreduce(MPI_IN_PLACE, times, 2, MPI_DOUBLE, MPI_MAX, survivors);
    if (rank == 0) printf("%.1f %.1f\n", times[0], times[1]), fflush(stdout);
    MPI_Finalize();
}
