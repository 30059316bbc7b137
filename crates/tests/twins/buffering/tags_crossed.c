/* Two messages are received in the other order, which only MPI_Bsend makes safe.
 * Report: these calls wait for each other unless a send is buffered [buffering]
 */
#include "../twin.h"

int main(void) {
    start();
    static char room[1000];
    int data = 0;
    MPI_Buffer_attach(room, sizeof room);
    if (rank == 0) {
        (WRONG ? MPI_Send : MPI_Bsend)(&data, 1, MPI_INT, 1, 1, WORLD); /* here */
        MPI_Send(&data, 1, MPI_INT, 1, 2, WORLD);
    } else {
        MPI_Recv(&data, 1, MPI_INT, 0, 2, WORLD, IGNORE); /* here */
        MPI_Recv(&data, 1, MPI_INT, 0, 1, WORLD, IGNORE);
    }
    return MPI_Finalize();
}
