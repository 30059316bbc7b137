/* Every function that reads or writes: where its data lies, its status, and which pointer it moves.
 * Ranks: alone 3 */
#include "files.h"

enum { COUNT = 100, SKIPPED = 7, MOST_RANKS = 8 };
enum Position { EXPLICIT, INDIVIDUAL, SHARED, ORDERED };

static MPI_File file;
static MPI_Request request;
static MPI_Status status;
static int data[COUNT], whole[(SKIPPED + COUNT) * MOST_RANKS];

static void prepare(enum Position position, bool reads) {
    int *ints = sequence(LENGTH(whole), 0);
    file = opened("data", NEW);
    fill("data", ints, reads ? sizeof whole : 0);
    if (position >= SHARED) view(file, 0, MPI_INT, MPI_INT);
    else view_interleaved(file);
    if (position == INDIVIDUAL) MPI_File_seek(file, SKIPPED, MPI_SEEK_SET);
    if (position >= SHARED) MPI_File_seek_shared(file, SKIPPED, MPI_SEEK_SET);
    /* The ranks use the shared pointer in turn. */
    if (position == SHARED && rank > 0) receive_int(rank - 1, 0, WORLD);
    memset(&status, 0x55, sizeof status);
    free(ints);
}

/* Each int of the file holds its own index. */
static int index_of(enum Position position, int i) {
    return position >= SHARED ? SKIPPED + rank * COUNT + i : (SKIPPED + i) * size + rank;
}

static void verify(enum Position position) {
    if (position == SHARED && rank + 1 < size) send_int(0, rank + 1, 0, WORLD);
    EQUAL(count_of(&status, MPI_INT), COUNT);
    contents("data", whole, sizeof whole);
    FOR(i, COUNT) {
        EQUAL(data[i], index_of(position, i));
        EQUAL(whole[data[i]], data[i]);
    }
    EQUAL(GET(MPI_Offset, MPI_File_get_position, file), position == INDIVIDUAL ? SKIPPED + COUNT : 0);
    EQUAL(GET(MPI_Offset, MPI_File_get_position_shared, file),
          position >= SHARED ? SKIPPED + size * COUNT : 0);
    MPI_File_close(&file);
}

#define TRY(position, reads, function, call)                        \
    FOR(large, 2) {                                                 \
        CONTEXT("%s, large %d", #function, large);                  \
        prepare(position, reads);                                   \
        FOR(i, COUNT) data[i] = reads ? -1 : index_of(position, i); \
        call;                                                       \
        verify(position);                                           \
    }

/* The last arguments are the file and any offset. */
#define BLOCKING(position, reads, function, ...) \
    TRY(position, reads, function, EITHER(large, function, __VA_ARGS__, data, COUNT, MPI_INT, &status))
#define NONBLOCKING(position, reads, function, ...) \
    TRY(position, reads, function,                  \
        (EITHER(large, function, __VA_ARGS__, data, COUNT, MPI_INT, &request), MPI_Wait(&request, &status)))
#define SPLIT(position, reads, function, ...)                                \
    TRY(position, reads, function##_begin,                                   \
        (EITHER(large, function##_begin, __VA_ARGS__, data, COUNT, MPI_INT), \
         function##_end(file, data, &status)))

#define ALL_FORMS(verb, reads)                                              \
    BLOCKING(EXPLICIT, reads, MPI_File_##verb##_at, file, SKIPPED);         \
    BLOCKING(EXPLICIT, reads, MPI_File_##verb##_at_all, file, SKIPPED);     \
    BLOCKING(INDIVIDUAL, reads, MPI_File_##verb, file);                     \
    BLOCKING(INDIVIDUAL, reads, MPI_File_##verb##_all, file);               \
    BLOCKING(SHARED, reads, MPI_File_##verb##_shared, file);                \
    BLOCKING(ORDERED, reads, MPI_File_##verb##_ordered, file);              \
    NONBLOCKING(EXPLICIT, reads, MPI_File_i##verb##_at, file, SKIPPED);     \
    NONBLOCKING(EXPLICIT, reads, MPI_File_i##verb##_at_all, file, SKIPPED); \
    NONBLOCKING(INDIVIDUAL, reads, MPI_File_i##verb, file);                 \
    NONBLOCKING(INDIVIDUAL, reads, MPI_File_i##verb##_all, file);           \
    NONBLOCKING(SHARED, reads, MPI_File_i##verb##_shared, file);            \
    SPLIT(EXPLICIT, reads, MPI_File_##verb##_at_all, file, SKIPPED);        \
    SPLIT(INDIVIDUAL, reads, MPI_File_##verb##_all, file);                  \
    SPLIT(ORDERED, reads, MPI_File_##verb##_ordered, file)

int main(void) {
    start_in_new_directory();
    ALL_FORMS(read, true);
    ALL_FORMS(write, false);
    return finish();
}
