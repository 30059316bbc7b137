/* The world's error handler stands in for a fatal one that the program never chose, and for no other.
 * Ranks: 1 */
#include "check.h"

static int heard;

static void note(MPI_Comm *comm, int *code, ...) { heard += *comm == WORLD && *code == MPI_ERR_RANK; }

int main(void) {
    start();
    MPI_Comm early = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Comm_set_errhandler(WORLD, GET(MPI_Errhandler, MPI_Comm_create_errhandler, note));
    EQUAL(MPI_Send(NULL, 0, MPI_INT, 5, 0, early), MPI_ERR_RANK);
    EQUAL(MPI_Send(NULL, 0, MPI_INT, 5, 0, SELF), MPI_ERR_RANK);
    EQUAL(heard, 2);

    MPI_Comm_set_errhandler(early, MPI_ERRORS_RETURN);
    EQUAL(MPI_Send(NULL, 0, MPI_INT, 5, 0, early), MPI_ERR_RANK);
    EQUAL(heard, 2);
    return MPI_Finalize();
}
