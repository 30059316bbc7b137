/* Messages of more than 2 GiB.
 * Ranks: 2 */
#include "check.h"
#include <sys/mman.h>

enum { WINDOW = 1 << 24, WINDOWS = 129, MARK_SPACING = 4099 };

/* The same 16 MiB over and over, since touching gigabytes of fresh pages would take most of the time. */
static char *repeating_memory(void) {
    int file = memfd_create("huge", 0);
    CHECK(ftruncate(file, 2 * WINDOW) == 0);
    char *base = mmap(NULL, (size_t)WINDOW * WINDOWS, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FOR(i, WINDOWS) { /* the last window, which lies past 2 GiB, is memory of its own */
        off_t offset = i == WINDOWS - 1 ? WINDOW : 0;
        CHECK(mmap(base + (size_t)i * WINDOW, WINDOW, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
                   offset) != MAP_FAILED);
    }
    return base;
}

/* The count of a partition is an MPI_Count even without the suffix _c. */
static void partitioned(char *message, MPI_Count bytes) {
    MPI_Request request;
    if (rank == 0) MPI_Psend_init(message, 1, bytes, MPI_BYTE, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(message, 1, bytes, MPI_BYTE, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) MPI_Pready(0, request);
    MPI_Status status = GET(MPI_Status, MPI_Wait, &request);
    if (rank == 1) EQUAL(GET(MPI_Count, MPI_Get_count_c, &status, MPI_BYTE), bytes);
    MPI_Request_free(&request);
}

int main(void) {
    start();
    MPI_Count bytes = (MPI_Count)WINDOW * WINDOWS - 5;
    char *message = repeating_memory(), *last = message + (size_t)WINDOW * (WINDOWS - 1);
    if (rank == 0) {
        for (int i = 0; i < WINDOW; i += MARK_SPACING) message[i] = i % 100, last[i] = i % 101;
        memset(message + bytes - 1, 1, 2);
        MPI_Send_c(message, bytes, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Status status = GET(MPI_Status, MPI_Recv_c, message, bytes + 5, MPI_BYTE, 0, 0, WORLD);
        EQUAL(GET(MPI_Count, MPI_Get_count_c, &status, MPI_BYTE), bytes);
        EQUAL(GET(int, MPI_Get_count, &status, MPI_BYTE), MPI_UNDEFINED);
        for (int i = 0; i < WINDOW; i += MARK_SPACING) CHECK(message[i] == i % 100 && last[i] == i % 101);
        HOLDS(message + bytes - 1, 1, 0);
    }
    partitioned(message, bytes);
    return MPI_Finalize();
}
