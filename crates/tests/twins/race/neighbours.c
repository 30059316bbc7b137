/* String functions, system calls and threads may use the bytes around and between those of a buffer.
 * Needs watchpoints. Unoptimized.
 * Report: the program touches a buffer that a pending operation writes [race]
 */
#include "../twin.h"

static _Alignas(64) struct {
    char name[8];
    int cells[4];
} line = {"abc"};

static void *fill_gap(void *unused) {
    line.cells[1] = 1;
    return unused;
}

int main(void) {
    start();
    MPI_Datatype column = GET(MPI_Datatype, MPI_Type_vector, 2, 1, 3, MPI_INT);
    MPI_Type_commit(&column);
    MPI_Request request;
    int ends[2];
    MPI_Irecv(line.cells, 1, column, 1 - rank, 0, WORLD, &request); /* here */
    volatile size_t length = 4;
    memset(line.name + 4, 0, length);
    EQUAL(pipe(ends), 0);
    EQUAL(write(ends[1], line.name, strlen(line.name) + 1), 4);
    EQUAL(read(ends[0], &line.cells[2], 4), 4);
    pthread_join(thread(fill_gap), NULL);
    EQUAL(line.cells[WRONG ? 3 : 1], !WRONG); /* here */
    MPI_Barrier(WORLD);
    MPI_Send(INTS(5, 6), 2, MPI_INT, 1 - rank, 0, WORLD);
    await(&request);
    EQUAL(line.cells[3], 6);
    MPI_Type_free(&column);
    return MPI_Finalize();
}
