// As last_output.c, with a std::cout that has a buffer of its own.
#include <cstdio>
#include <iostream>
#include <mpi.h>
#include <string>
#include <unistd.h>

int main(int, char **argv) {
    std::ios::sync_with_stdio(false);
    std::string way = argv[1];
    int rank;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::fputs("logged\n", std::fopen(("log" + std::to_string(rank)).c_str(), "w"));
    std::cout << "line" << rank << "\nunfinished" << rank;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0 && way == "crash") *static_cast<volatile int *>(nullptr) = 1;
    if (rank == 0 && way == "abort") MPI_Abort(MPI_COMM_WORLD, 3);
    if (rank == 2 && way != "deadlock") pause();
    MPI_Recv(nullptr, 0, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
