/* Each rank writes a line, an unfinished line and a log, and flushes none. Then the job ends as the argument says:
 * rank 0 fails or joins a deadlock, while rank 1 waits in MPI and rank 2 does not.
 * Ranks: custom */
#include "check.h"

#define IS(name) !strcmp(argv[1], name)

int main(int argc, char **argv) {
    /* A stream that has been used is the harder one to change. */
    putchar('\n'), fflush(stdout);
    start();
    char name[20];
    sprintf(name, "log%d", rank);
    fprintf(fopen(name, "w"), "logged\n");
    /* A child that crashes must not write its copy of the log. */
    if (fork() == 0) abort();
    wait(NULL);
    printf("line%d", rank), putchar('\n');
    printf("unfinished%d", rank);
    MPI_Barrier(WORLD);
    if (rank == 0 && IS("crash")) *(volatile int *)NULL = 1;
    if (rank == 0 && IS("assert")) abort();
    if (rank == 0 && IS("killed")) raise(SIGKILL);
    if (rank == 0 && IS("abort")) MPI_Abort(WORLD, 3);
    if (rank == 2 && strcmp(argv[1], "deadlock")) pause();
    receive_int(rank, 0, WORLD);
}
