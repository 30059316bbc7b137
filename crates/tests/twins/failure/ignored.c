/* A call returns an error that nobody looks at. That a file is missing is no mistake of the program.
 * Report: warning: a call returned MPI_ERR_TAG, and the program went on [returned-error]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Send(&rank, 1, MPI_INT, MPI_PROC_NULL, WRONG ? -7 : 7, WORLD); /* here */
    MPI_File file;
    CHECK(MPI_File_open(WORLD, "/no/such/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != MPI_SUCCESS);
    return MPI_Finalize();
}
