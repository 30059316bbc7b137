/* A window starts within a block, and a send at the start of a large one. Both go past the ends.
 * The large one is only a warning, since data may look like the header of a block with its own mapping.
 * Ranks: 1
 * Report: base has 2000 MPI_BYTE, which need 2000 bytes from byte 100 on
 * Report: need 2097152 bytes, but its block from malloc has at most
 * Findings: 1 error and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    char *small = malloc(WRONG ? 2000 : 2100), *large = malloc(WRONG ? 1 << 20 : 2 << 20);
    MPI_Win window;
    MPI_Request request;
    MPI_Win_create(small + 100, 2000, 1, MPI_INFO_NULL, WORLD, &window); /* here */
    MPI_Recv_init(large, 2 << 20, MPI_CHAR, 0, 0, WORLD, &request);      /* here */
    MPI_Request_free(&request);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
