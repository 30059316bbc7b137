// Rank 1 aborts while it is being flushed for the abort of rank 0.
#include <iostream>
#include <mpi.h>
#include <semaphore.h>
#include <sstream>
#include <unistd.h>

static sem_t is_flushing;

struct Slow : std::stringbuf {
    int sync() override {
        if (write(STDOUT_FILENO, str().data(), str().size()) > 0) sem_post(&is_flushing), usleep(300000);
        str("");
        return 0;
    }
};

int main() {
    int rank;
    sem_init(&is_flushing, 0, 0);
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::cout.rdbuf(new Slow);
    if (rank == 1) std::cout << "once\n";
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) sem_wait(&is_flushing);
    MPI_Abort(MPI_COMM_WORLD, 3);
}
