/* This is right, though a compound literal has the place of a variable that is in scope but not yet in use. */
#include "../../twin.h"

int main(void) {
    start();
    double outer[1];
    if (size > 0) {
        double inner[4];
        if (rank >= 0) {
            MPI_Bcast((int[16]){0}, 16, MPI_INT, 0, WORLD);
        }
        MPI_Recv(inner, 4, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD, IGNORE);
    }
    MPI_Recv(outer, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD, IGNORE);
    return MPI_Finalize();
}
