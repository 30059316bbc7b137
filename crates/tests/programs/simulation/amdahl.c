/* Rank 0 works alone for 2e9 flops, and then all share 16e9. It prints the first line of its input. With an
 * argument, a job of that many ranks fails. Ranks: custom */
#include "check.h"
#include <tutti_sim.h>

int main(int argc, char **argv) {
    start();
    char line[100];
    if (rank == 0 && fgets(line, sizeof line, stdin)) printf("%d %s", size, line);
    if (argc > 1 && size == atoi(argv[1])) MPI_Abort(WORLD, 5);
    if (rank == 0) tutti_declare_flops(2e9);
    MPI_Barrier(WORLD);
    tutti_declare_flops(16e9 / size);
    return MPI_Finalize();
}
