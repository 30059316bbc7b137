/* MPI leaves the program's handler of a crash alone, and after MPI_Finalize has no handler and no thread of its own.
 * Such a thread would keep the process alive once the program's last has exited.
 * Ranks: alone 2
 * Needs shared memory. */
#include "check.h"

static volatile sig_atomic_t handled;
static void survive(int signal) { handled++; }

int main(void) {
    sigaction(SIGFPE, &(struct sigaction){.sa_handler = survive}, NULL);
    start();
    raise(SIGFPE);
    MPI_Finalize();
    raise(SIGFPE);
    EQUAL(handled, 2);
    CHECK(signal(SIGSEGV, SIG_DFL) == SIG_DFL);
    pthread_exit(NULL);
}
