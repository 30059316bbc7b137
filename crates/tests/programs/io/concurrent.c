/* Accesses that race: in atomic mode, beside sieved writes, through the shared pointer, and in the
 * background. Ranks: 2 4 */
#include "files.h"


enum { TURNS = 200, COUNT = 2048, SPREAD = 32 };

static MPI_File file;

/* All ranks write the same runs, which are too far apart for one system call. */
static void atomic_mode(void) {
    int values[SPREAD];
    EQUAL(GET(int, MPI_File_get_atomicity, file), false);
    MPI_File_set_atomicity(file, true);
    EQUAL(GET(int, MPI_File_get_atomicity, file), true);
    view(file, 0, MPI_INT, resized(MPI_INT, 1 << 16));
    FOR(turn, TURNS) {
        FOR(i, SPREAD) values[i] = turn * size + rank;
        MPI_File_write_at(file, 0, values, SPREAD, MPI_INT, IGNORED);
        MPI_File_read_at(file, 0, values, SPREAD, MPI_INT, IGNORED);
        FOR(i, SPREAD) EQUAL(values[i], values[0]);
    }
    MPI_File_set_atomicity(file, false);
}

/* Rank 0 writes single ints, through a view with no holes, into the gaps that the others sieve over. */
static void beside_sieving(MPI_File file) {
    static int values[COUNT];
    if (rank == 0) view(file, 0, MPI_INT, MPI_INT);
    else view_interleaved(file);
    int count = rank == 0 ? 1 : COUNT, at = rank == 0 ? size * COUNT / 2 : 0;
    FOR(turn, rank == 0 ? 10 * TURNS : TURNS) {
        FOR(i, count) values[i] = turn;
        MPI_File_write_at(file, at, values, count, MPI_INT, IGNORED);
        MPI_File_read_at(file, at, values, count, MPI_INT, IGNORED);
        FOR(i, count) EQUAL(values[i], turn);
    }
}

static void *append(void *first) {
    FOR(i, TURNS) MPI_File_write_shared(file, INTS((intptr_t)first + i), 1, MPI_INT, IGNORED);
    return NULL;
}

static void shared_pointer(void) {
    static int values[8 * TURNS], seen[8 * TURNS];
    pthread_t other;
    MPI_File_set_size(file, 0);
    view(file, 0, MPI_INT, MPI_INT);
    pthread_create(&other, NULL, append, (void *)(intptr_t)((size + rank) * TURNS));
    append((void *)(intptr_t)(rank * TURNS));
    pthread_join(other, NULL);
    EQUAL(contents("raced", values, sizeof values), 2 * size * TURNS * sizeof(int));
    FOR(i, 2 * size * TURNS) EQUAL(seen[values[i]]++, 0);
}

/* Each rank starts its collectives only when the one before has, and rank 0 then waits for something else. */
static void in_the_background(void) {
    static int values[3][COUNT], whole[3 * 4 * COUNT];
    MPI_Request requests[3];
    view_interleaved(file);
    if (rank > 0) receive_int(rank - 1, 0, WORLD);
    FOR(k, 3) {
        FOR(i, COUNT) values[k][i] = (k * COUNT + i) * size + rank;
        MPI_File_iwrite_all(file, values[k], COUNT, MPI_INT, &requests[k]);
    }
    if (rank + 1 < size) send_int(0, rank + 1, 0, WORLD);
    if (rank == 0) receive_int(1, 1, WORLD);
    FOR(k, 3) await(&requests[2 - k]);
    if (rank == 1) send_int(0, 0, 1, WORLD);
    contents("raced", whole, sizeof whole);
    IS_SEQUENCE(whole, 3 * size * COUNT, 0);
}

int main(void) {
    start_in_new_directory();
    file = opened("raced", NEW);
    atomic_mode();
    beside_sieving(file);
    MPI_Barrier(WORLD);
    MPI_File own = GET(MPI_File, MPI_File_open, SELF, "raced", MPI_MODE_RDWR, MPI_INFO_NULL);
    beside_sieving(own);
    MPI_File_close(&own);
    shared_pointer();
    in_the_background();
    MPI_File_close(&file);
    return finish();
}
