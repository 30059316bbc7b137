/* The input of a nonblocking reduction is changed too soon.
 * Report: a buffer was changed while it was being sent [changed-buffer]
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 1, sum;
    MPI_Request request;
    MPI_Iallreduce(&data, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request); /* here */
    if (WRONG) data++;
    MPI_Wait(&request, IGNORE); /* here */
    return MPI_Finalize();
}
