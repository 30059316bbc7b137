/* One member of a struct differs. The types are freed while they are in use.
 * Report: a send and its receive differ in type [signature]
 * Report: basic element 2 is MPI_INT
 * Report: basic element 2 is MPI_FLOAT
 */
#include "../twin.h"

int main(void) {
    start();
    _Alignas(double) char data[48] = {0};
    MPI_Datatype type, last = WRONG && rank == 1 ? MPI_FLOAT : MPI_INT;
    MPI_Request request;
    MPI_Type_create_struct(3, INTS(1, 1, 1), AINTS(0, 8, 12), TYPES(MPI_DOUBLE, MPI_INT, last), &type);
    MPI_Type_commit(&type);
    if (rank == 0) MPI_Isend(data, 3, type, 1, 0, WORLD, &request); /* here */
    else MPI_Irecv(data, 3, type, 0, 0, WORLD, &request); /* here */
    MPI_Type_free(&type);
    await(&request);
    return MPI_Finalize();
}
