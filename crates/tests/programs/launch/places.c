/* A job with four ranks on each of the hosts h1, h2... Given a rank, that one dies while the others wait for it.
 * Ranks: custom */
#include "check.h"

int main(int argc, char **argv) {
    start();
    char name[MPI_MAX_PROCESSOR_NAME];
    MPI_Get_processor_name(name, &(int){0});
    EQUAL(atoi(name + 1), rank / 4 + 1);
    MPI_Comm host = GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL);
    EQUAL(size_of(host), 4);
    EQUAL(world_attribute(MPI_UNIVERSE_SIZE), size);

    int from = (rank + size - 5) % size, got;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 5) % size, 0, &got, 1, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
    EQUAL(got, from);
    EQUAL(sum_over(WORLD, rank), size * (size - 1) / 2);
    if (argc > 1 && rank == atoi(argv[1])) raise(SIGKILL);
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
