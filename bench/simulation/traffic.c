/* Traffic that `tutti calibrate` does not measure as such, to check its platforms by: traffic PATTERN BYTES ROUNDS */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { BURST = 8 };

static int rank, size, bytes;
static char *outbox, *inbox;

/* Every rank passes a message to the next. */
static void ring(void) {
    MPI_Sendrecv(outbox, bytes, MPI_BYTE, (rank + 1) % size, 0, inbox, bytes, MPI_BYTE, (rank + size - 1) % size, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Every rank sends a burst to rank 0, and all meet. */
static void incast(void) {
    for (int i = 0; i < BURST * (rank == 0 ? size - 1 : 1); i++) {
        if (rank == 0) MPI_Recv(inbox, bytes, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else MPI_Send(outbox, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Each rank in turn broadcasts. */
static void broadcast(void) {
    for (int root = 0; root < size; root++)
        MPI_Bcast(root == rank ? outbox : inbox, bytes, MPI_BYTE, root, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    void (*pattern)(void) = !strcmp(argv[1], "ring") ? ring : !strcmp(argv[1], "incast") ? incast : broadcast;
    bytes = atoi(argv[2]);
    outbox = memset(malloc(bytes), 1, bytes), inbox = memset(malloc(bytes), 1, bytes);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = atoi(argv[3]); round > 0; round--) pattern();
    return MPI_Finalize();
}
