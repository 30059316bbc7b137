// Pi as the area under 4 / (1 + x * x) from 0 to 1. The ranks take strips in turn; rank 0 gathers the areas.
//
//     mpicxx examples/pi.cpp -o pi && mpiexec -n 4 ./pi
#include <mpi.h>

#include <iomanip>
#include <iostream>
#include <numeric>
#include <vector>

constexpr int strips = 100000;

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    double area = 0;
    for (int strip = rank; strip < strips; strip += size) {
        double x = (strip + 0.5) / strips;
        area += 4 / (1 + x * x) / strips;
    }
    std::vector<double> areas(rank == 0 ? size : 0);
    MPI_Gather(&area, 1, MPI_DOUBLE, areas.data(), 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);

    if (rank == 0) {
        double pi = std::accumulate(areas.begin(), areas.end(), 0.0);
        std::cout << "pi is " << std::setprecision(9) << pi << " on " << size << " ranks\n";
    }
    MPI_Finalize();
}
