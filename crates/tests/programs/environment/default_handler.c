/* An error that belongs to no object goes to the world's handler, until the program gives MPI_COMM_SELF one.
 * Ranks: 1 */
#include "check.h"

static MPI_Comm raised_on;

static void note(MPI_Comm *comm, int *code, ...) { raised_on = *comm; }

int main(void) {
    start();
    MPI_Errhandler handler = GET(MPI_Errhandler, MPI_Comm_create_errhandler, note);
    MPI_Comm_set_errhandler(WORLD, handler);
    EQUAL(MPI_Type_size(MPI_DATATYPE_NULL, &(int){0}), MPI_ERR_TYPE);
    EQUAL(raised_on, WORLD);

    MPI_Comm_set_errhandler(SELF, handler);
    EQUAL(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    EQUAL(raised_on, SELF);
    return MPI_Finalize();
}
