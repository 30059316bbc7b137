/* Linked into a program, prints the seconds from the end of MPI_Init until all ranks have reached MPI_Finalize. */
#include <mpi.h>
#include <stdio.h>

static double began;

int MPI_Init(int *argc, char ***argv) {
    int code = PMPI_Init(argc, argv);
    PMPI_Barrier(MPI_COMM_WORLD);
    began = PMPI_Wtime();
    return code;
}

int MPI_Finalize(void) {
    int rank;
    PMPI_Barrier(MPI_COMM_WORLD);
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) printf("%.9f\n", PMPI_Wtime() - began);
    return PMPI_Finalize();
}
