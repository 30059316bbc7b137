/* A right program that uses solver.c. */
#include <mpi.h>

void solver_exchange(void);

int main(void) {
    MPI_Init(0, 0);
    solver_exchange();
    return MPI_Finalize();
}
