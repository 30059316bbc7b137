/* Timers that cannot make the program's code run cannot end a deadlock.
 * Report:   rank 0 waits in MPI_Recv at @1 (main) for a message from rank 1 with tag 0 on MPI_COMM_WORLD
 * Report:   rank 1 waits in MPI_Recv at @1 (main) for a message from rank 0 with tag 0 on MPI_COMM_WORLD
 */
#include "deadlock.h"

static void notice(int number) {}

int main(void) {
    start();
    /* The first would only kill the rank, and the second soon runs out. */
    alarm(1000);
    signal(SIGUSR1, notice);
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {.tv_sec = WRONG}}, NULL);
    if (!WRONG) send_int(1, 1 - rank, 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE); /* here */
    return MPI_Finalize();
}
