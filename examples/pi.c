/* Pi as the area under 4 / (1 + x * x) from 0 to 1. The ranks take strips in turn, and add up their areas.
 *
 *     mpicc examples/pi.c -o pi && mpiexec -n 4 ./pi
 */
#include <mpi.h>
#include <stdio.h>

enum { STRIPS = 100000 };

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    double area = 0, pi;
    for (int strip = rank; strip < STRIPS; strip += size) {
        double x = (strip + 0.5) / STRIPS;
        area += 4 / (1 + x * x) / STRIPS;
    }
    MPI_Reduce(&area, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);

    if (rank == 0) printf("pi is %.8f on %d ranks\n", pi, size);
    MPI_Finalize();
}
