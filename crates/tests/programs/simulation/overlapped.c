/* Two threads reduce on a communicator each. Half the ranks start one first, and half the other.
 * Ranks: custom */
#include <assert.h>
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static void *reduce(void *comm) {
    for (int call = 0, value = 1; call < 20; call++)
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, *(MPI_Comm *)comm);
    return NULL;
}

int main(int argc, char **argv) {
    int level, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    assert(level == MPI_THREAD_MULTIPLE);
    MPI_Comm comms[2] = {MPI_COMM_WORLD};
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    pthread_t thread;
    pthread_create(&thread, NULL, reduce, &comms[rank % 2]);
    usleep(2000);
    reduce(&comms[1 - rank % 2]);
    pthread_join(thread, NULL);
    return MPI_Finalize();
}
