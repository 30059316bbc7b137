/* What a tool of mpiexec adds to a call: run this on 1 rank with the tool and without, and subtract.
 * It prints the least time per call over many short rounds, in nanoseconds. */
#include <mpi.h>
#include <stdio.h>

enum { ROUNDS = 200, TURNS = 2000 };

static double out, in;

static void rank(void) { MPI_Comm_rank(MPI_COMM_WORLD, &(int){0}); }

static void blocking(void) {
    MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void nonblocking(void) {
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, requests);
    MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, requests + 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static MPI_Request persistent_requests[2];

static void persistent(void) {
    MPI_Startall(2, persistent_requests);
    MPI_Waitall(2, persistent_requests, MPI_STATUSES_IGNORE);
}

static void allreduce(void) { MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }

static void alltoallv(void) {
    int one = 1, zero = 0;
    MPI_Alltoallv(&out, &one, &zero, MPI_DOUBLE, &in, &one, &zero, MPI_DOUBLE, MPI_COMM_WORLD);
}

static MPI_Win window;

static void put(void) {
    MPI_Put(&out, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
    MPI_Win_flush(0, window);
}

static void measure(const char *name, void (*turn)(void), int calls) {
    double least = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        double start = MPI_Wtime();
        for (int i = 0; i < TURNS; i++) turn();
        double time = MPI_Wtime() - start;
        if (time < least) least = time;
    }
    printf("%-24s %7.1f\n", name, least * 1e9 / TURNS / calls);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Recv_init(&in, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, persistent_requests);
    MPI_Send_init(&out, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, persistent_requests + 1);
    MPI_Win_allocate(sizeof out, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &(void *){0}, &window);
    MPI_Win_lock_all(0, window);
    measure("Comm_rank", rank, 1);
    measure("Send, Recv", blocking, 2);
    measure("Irecv, Isend, Waitall", nonblocking, 3);
    measure("Startall, Waitall", persistent, 2);
    measure("Allreduce", allreduce, 1);
    measure("Alltoallv", alltoallv, 1);
    measure("Put, Win_flush", put, 2);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    for (int i = 0; i < 2; i++) MPI_Request_free(persistent_requests + i);
    MPI_Finalize();
}
