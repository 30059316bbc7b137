/* Ends that a flush must not change. The argument names one.
 * Ranks: custom */
#include "check.h"
#include <semaphore.h>
#include <sys/mman.h>

#define IS(name) !strcmp(argv[1], name)

static sem_t is_in_stream;

static ssize_t write_slowly(void *unused, const char *bytes, size_t count) {
    ssize_t written = write(STDOUT_FILENO, bytes, count);
    sem_post(&is_in_stream);
    usleep(300000);
    return written;
}

static ssize_t read_for_ever(void *unused, char *bytes, size_t count) {
    sem_post(&is_in_stream);
    return pause();
}

static void *read_stream(void *stream) {
    fgetc(stream);
    return NULL;
}

int main(int argc, char **argv) {
    start();
    sem_init(&is_in_stream, 0, 0);
    FILE *stream = fopencookie(NULL, "w+", (cookie_io_functions_t){.read = read_for_ever, .write = write_slowly});
    /* The next mappings, such as a thread's stack, go to the top of the hole. */
    if (IS("freed")) {
        size_t bytes = 512 << 20;
        char *block = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        munmap(block, bytes);
        ((volatile char *)block)[bytes - 600000] = 1;
    }
    if (IS("overwritten")) memset(stream, 'A', sizeof(FILE)), abort();
    /* Rank 1 exits while it is being flushed for the end of the job. */
    if (IS("exit")) {
        if (rank == 1) fputs("once\n", stream);
        MPI_Barrier(WORLD);
        if (rank == 0) MPI_Abort(WORLD, 3);
        sem_wait(&is_in_stream);
        exit(3);
    }
    if (IS("reading")) pthread_create(&(pthread_t){0}, NULL, read_stream, stream), sem_wait(&is_in_stream), abort();
    return MPI_Finalize();
}
