/* The root of a gather has room for one rank's block. It was allocated before MPI_Init.
 * Report: a buffer is too small [buffer-size]
 * Report: recvbuf has 20 MPI_INT, which need 80 bytes, but its block from malloc has at most 40 bytes
 */
#include "../twin.h"

int main(void) {
    int *all = malloc((WRONG ? 10 : 20) * sizeof *all), own[10] = {0};
    start();
    MPI_Request request;
    MPI_Gather_init(own, 10, MPI_INT, all, 10, MPI_INT, 0, WORLD, MPI_INFO_NULL, &request); /* here */
    MPI_Request_free(&request);
    free(all);
    return MPI_Finalize();
}
