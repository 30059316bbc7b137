/* A program for SMPI, which smpicc builds too. Each rank prints its host, its times and its arguments.
 * Ranks: custom */
#include <smpi/mpi.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size, length;
    char host[MPI_MAX_PROCESSOR_NAME], line[1000];
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);

    smpi_execute_flops(1e6 * (rank + 1));
    smpi_execute_flops_benched(2e6);
    smpi_execute(0.003);
    smpi_execute_benched(0.004);
    SMPI_SAMPLE_FLOPS(5e6) xbt_die("this is skipped");
    SMPI_SAMPLE_DELAY(0.006) xbt_die("so is this");
    double computed = MPI_Wtime();

    char *bytes = SMPI_SHARED_MALLOC(100000), *more = xbt_new0(char, 100000);
    xbt_assert(bytes && !more[9], "rank %d has no memory", rank);
    if (rank > 0) MPI_Recv(more, 100000, MPI_CHAR, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank + 1 < size) MPI_Send(bytes, 100000, MPI_CHAR, rank + 1, 0, MPI_COMM_WORLD);
    SMPI_SHARED_FREE(bytes);
    xbt_free(more);

    length = sprintf(line, "%d of %d on %s: %.9f %.9f", rank, size, host, computed, MPI_Wtime());
    for (int i = 1; i < argc; i++) length += sprintf(line + length, " %s", argv[i]);
    puts(line);
    return MPI_Finalize();
}
