/* Prints who has won races for a wildcard receive, a counter in a window and a flag in shared memory, and when.
 * Ranks: custom */
#include "check.h"

static int draw_tickets(MPI_Comm comm, bool is_shared) {
    int *counter, one = 1, ticket = -1, sum = 0;
    MPI_Win win;
    (is_shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(sizeof(int), 1, MPI_INFO_NULL, comm, &counter, &win);
    *counter = 0;
    MPI_Barrier(comm);
    MPI_Win_lock_all(0, win);
    FOR(turn, 3) {
        MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, 0, MPI_SUM, win);
        MPI_Win_flush(0, win);
        sum = 100 * sum + ticket;
    }
    if (rank_in(comm) == 0)
        while (*(volatile int *)counter < 3 * size_of(comm)) MPI_Win_sync(win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return sum;
}

int main(void) {
    start();
    MPI_Comm host = GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL);
    EQUAL(size_of(host), 4);
    FOR(is_shared, 2) {
        send_int(draw_tickets(is_shared ? host : WORLD, is_shared), 0, is_shared, WORLD);
        FOR(i, rank == 0 ? size : 0) {
            int tickets = receive_int(MPI_ANY_SOURCE, is_shared, WORLD);
            printf("%d at %a\n", tickets, MPI_Wtime());
        }
    }
    return MPI_Finalize();
}
