/* When a connected job dies, whatever waits for it fails, and this job goes on.
 * Ranks: alone 3 */
#include "check.h"
#include <spawn.h>

enum { LONG = 300000, LAST_SENT = 1, RENDEZVOUS = 2, NEVER = 3 };

static void client(const char *port, int *values) {
    MPI_Comm inter = GET(MPI_Comm, MPI_Comm_connect, port, MPI_INFO_NULL, 0, WORLD);
    GET(MPI_Comm, MPI_Comm_dup, inter);
    MPI_Barrier(inter);
    FOR(server, GET(int, MPI_Comm_remote_size, inter)) {
        send_int(7, server, LAST_SENT, inter);
        GET(MPI_Request, MPI_Isend, values, LONG, MPI_INT, server, RENDEZVOUS, inter);
    }
    usleep(20000), raise(SIGKILL);
}

/* The servers give it the number that the dead client had. */
static int successor(const char *port) {
    MPI_Comm inter = GET(MPI_Comm, MPI_Comm_connect, port, MPI_INFO_NULL, 0, WORLD);
    int servers = GET(int, MPI_Comm_remote_size, inter);
    FOR(server, servers) send_int(receive_int(server, 0, inter) + 1, server, 0, inter);
    MPI_Comm_disconnect(&inter);
    return MPI_Finalize();
}

static int test_until_done(MPI_Request *request) {
    int done = 0, code = MPI_SUCCESS;
    while (!done && code == MPI_SUCCESS) code = MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return code;
}

#define ABORTED(call) FAILS_ON(inter, MPI_ERR_PROC_ABORTED, call)

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME];
    int *values = sequence(LONG, 0), status;
    pid_t child;
    start();
    if (argc > 2) return successor(argv[1]);
    if (argc > 1) client(argv[1], values);
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        EQUAL(posix_spawn(&child, argv[0], NULL, NULL, (char *[]){argv[0], port, NULL}, environ), 0);
    }
    MPI_Comm inter = GET(MPI_Comm, MPI_Comm_accept, port, MPI_INFO_NULL, 0, WORLD);
    MPI_Comm copy = GET(MPI_Comm, MPI_Comm_dup, inter);
    MPI_Request unrelated = GET(MPI_Request, MPI_Irecv, &status, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD);
    MPI_Barrier(inter);

    /* Each rank is waiting in another way when the client dies. */
    MPI_Request request = GET(MPI_Request, MPI_Irecv, values, 1, MPI_INT, 0, NEVER, inter);
    if (rank == 1) ABORTED(MPI_Probe(0, NEVER, inter, MPI_STATUS_IGNORE));
    if (rank == 2) ABORTED(MPI_Ssend(values, LONG, MPI_INT, 0, NEVER, inter));
    ABORTED(test_until_done(&request));

    EQUAL(receive_int(0, LAST_SENT, inter), 7);
    ABORTED(MPI_Recv(values, LONG, MPI_INT, 0, RENDEZVOUS, inter, MPI_STATUS_IGNORE));
    FAILS_ON(copy, MPI_ERR_PROC_ABORTED,
             MPI_Recv(values, 1, MPI_INT, MPI_ANY_SOURCE, NEVER, copy, MPI_STATUS_IGNORE));
    ABORTED(MPI_Mprobe(MPI_ANY_SOURCE, NEVER, inter, &(MPI_Message){0}, MPI_STATUS_IGNORE));
    ABORTED(MPI_Send(values, LONG, MPI_INT, 0, NEVER, inter));
    ABORTED(MPI_Bcast(values, 1, MPI_INT, 0, inter)); /* ranks that it reaches through others too */
    MPI_Comm_free(&copy);
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    int code = MPI_Comm_disconnect(&inter);
    EQUAL(code, MPI_ERR_PROC_ABORTED);
    EQUAL(inter, MPI_COMM_NULL);

    send_int(5, next_rank(), 0, WORLD), await(&unrelated);
    EQUAL(status, 5);
    if (rank == 0) CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL);

    char *arguments[] = {argv[0], port, "successor", NULL};
    if (rank == 0) EQUAL(posix_spawn(&child, argv[0], NULL, NULL, arguments, environ), 0);
    inter = GET(MPI_Comm, MPI_Comm_accept, port, MPI_INFO_NULL, 0, WORLD);
    send_int(rank, 0, 0, inter);
    EQUAL(receive_int(MPI_ANY_SOURCE, 0, inter), rank + 1);
    MPI_Comm_disconnect(&inter);
    if (rank == 0) CHECK(waitpid(child, &status, 0) == child && status == 0);
    return MPI_Finalize();
}
