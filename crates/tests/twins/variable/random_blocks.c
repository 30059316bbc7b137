/* Seeded buffers that end just where their blocks do, in a heap that another thread stirs too.
 * Ranks: 1
 * Report: a buffer is too small [buffer-size]
 */
#include "../twin.h"

static _Atomic bool is_over;
static void *handed_over;

/* What it frees goes back to the main thread's heap. */
static void *free_blocks(void *unused) {
    while (!is_over) free(__atomic_exchange_n(&handed_over, NULL, __ATOMIC_SEQ_CST)), sched_yield();
    return NULL;
}

static void name(char *buffer, int length) {
    MPI_Request request;
    MPI_Recv_init(buffer, length, MPI_BYTE, 0, 0, WORLD, &request); /* here */
    MPI_Request_free(&request);
}

int main(void) {
    start_with(MPI_THREAD_FUNNELED);
    pthread_t other = thread(free_blocks);
    static char *blocks[200];
    srand(24);
    FOR(turn, 3000) {
        int length = 1 + rand() % (16 << rand() % 15), offset = rand() % 2 ? rand() % length : 0;
        char **block = &blocks[rand() % LENGTH(blocks)];
        if (turn % 3 == 0) {
            *block = realloc(*block, length);
        } else {
            free(__atomic_exchange_n(&handed_over, *block, __ATOMIC_SEQ_CST));
            *block = turn % 3 == 1 ? malloc(length) : aligned_alloc(64, length);
        }
        /* Its words look like the sizes in the allocator's headers. */
        FOR(i, length / 8) ((size_t *)*block)[i] = 33 + 16 * (i % 3);
        name(*block + offset, length - offset);
    }
    is_over = true;
    pthread_join(other, NULL);
    name(malloc(1000), WRONG ? 1016 : 1000);
    return MPI_Finalize();
}
