/* Built with PROFILER defined, this is a library that counts three functions' calls. Else it is a program
 * that makes a known number of them, among other calls that the library might have been built from them.
 * Ranks: custom */
#include "check.h"

#ifdef PROFILER

static int sends, broadcasts, controls, level = 1;

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    sends += level;
    return PMPI_Send(buffer, count, type, to, tag, comm);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    broadcasts += level;
    return PMPI_Bcast(buffer, count, type, root, comm);
}

int MPI_Pcontrol(const int new_level, ...) {
    controls++, level = new_level;
    return PMPI_Pcontrol(level);
}

__attribute__((destructor)) static void report(void) {
    printf("%d sends, %d broadcasts, %d controls\n", sends, broadcasts, controls);
}

#else

static void pass_on(int value) {
    MPI_Request request = GET(MPI_Request, MPI_Irecv, &value, 1, MPI_INT, previous_rank(), 0, WORLD);
    send_int(rank, next_rank(), 0, WORLD);
    await(&request);
    EQUAL(value, previous_rank());
}

int main(void) {
    start();
    int value = rank;
    FOR(i, 3) pass_on(-1);
    FOR(i, 2) MPI_Bcast(&value, 1, MPI_INT, 1, WORLD);
    EQUAL(value, 1);
    MPI_Pcontrol(0), pass_on(-1), MPI_Pcontrol(1, "more", 2.0);

    MPI_Send_c(&value, 1, MPI_INT, next_rank(), 0, WORLD), receive_int(previous_rank(), 0, WORLD);
    PMPI_Send(&value, 1, MPI_INT, next_rank(), 0, WORLD), receive_int(previous_rank(), 0, WORLD);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next_rank(), 0, previous_rank(), 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast_c(&value, 1, MPI_INT, 0, WORLD);
    EQUAL(sum_over(GET(MPI_Comm, MPI_Comm_dup, intercomm_at(1)), 1), rank ? 1 : size - 1);
    return MPI_Finalize();
}

#endif
