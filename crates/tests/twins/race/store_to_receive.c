/* A checksum finds a store to any byte of a pending receive, also one that the kernel makes.
 * Report: the program touches a buffer that a pending operation writes [race]
 * Report: finds that the program has changed it
 */
#include "../twin.h"

int main(void) {
    start();
    int in[1000] = {0}, out[1000] = {0}, ends[2];
    MPI_Request request;
    EQUAL(pipe(ends), 0);
    EQUAL(write(ends[1], "x", 1), 1);
    MPI_Irecv(in, 1000, MPI_INT, 1 - rank, 0, WORLD, &request); /* here */
    EQUAL(read(ends[0], WRONG ? &in[123] : &out[123], 1), 1);
    MPI_Send(out, 1000, MPI_INT, 1 - rank, 0, WORLD); /* here */
    await(&request);
    return MPI_Finalize();
}
