/* An accept keeps messages moving, lets other threads in, sleeps, and is not held up by idle callers.
 * Ranks: 2 */
#include "sockets.h"

static char port[MPI_MAX_PORT_NAME];

static void *close_later(void *unused) {
    usleep(100000), MPI_Close_port(port);
    return NULL;
}

static void server(void) {
    MPI_Comm inter;
    MPI_Info timeout = info_with("timeout", " 0.5 ");
    MPI_Open_port(MPI_INFO_NULL, port);
    Address address = own_socket("tutti/port/");
    uint64_t secret = secret_of(port);
    FOR(i, 50) call(address, "", 0);
    call(address, "nonsense", 8), call(address, &secret, 3), close(call(address, &secret, 8));
    clock_t before = clock();
    FAILS(MPI_ERR_PORT, MPI_Comm_accept(port, timeout, 0, SELF, &inter));
    CHECK(clock() - before < 0.1 * CLOCKS_PER_SEC);

    /* The client connects only once its synchronous send has been matched. */
    int got = 0;
    FOR(i, 50) call(address, "", 0);
    MPI_Request request = GET(MPI_Request, MPI_Irecv, &got, 1, MPI_INT, 1, 0, WORLD);
    MPI_Send(port, sizeof port, MPI_CHAR, 1, 0, WORLD);
    inter = GET(MPI_Comm, MPI_Comm_accept, port, MPI_INFO_NULL, 0, SELF);
    await(&request), MPI_Comm_disconnect(&inter);
    EQUAL(got, 1);

    pthread_t closer;
    pthread_create(&closer, NULL, close_later, NULL);
    FAILS(MPI_ERR_PORT, MPI_Comm_accept(port, MPI_INFO_NULL, 0, SELF, &inter));
    pthread_join(closer, NULL);
    FAILS(MPI_ERR_PORT, MPI_Close_port(port));
}

static void client(void) {
    MPI_Recv(port, sizeof port, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    usleep(20000), MPI_Ssend(&rank, 1, MPI_INT, 0, 0, WORLD);
    MPI_Comm inter = GET(MPI_Comm, MPI_Comm_connect, strcat(port, "\r\n"), MPI_INFO_NULL, 0, SELF);
    MPI_Comm_disconnect(&inter);
}

static void join_with_no_partner(void) {
    MPI_Comm inter;
    int ends[2];
    FAILS(MPI_ERR_ARG, MPI_Comm_join(-1, &inter));
    CHECK(pipe(ends) == 0);
    FAILS(MPI_ERR_OTHER, MPI_Comm_join(ends[0], &inter));
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], "other data", 10) == 10);
    FAILS(MPI_ERR_OTHER, MPI_Comm_join(ends[0], &inter));
    close(ends[1]);
    FAILS(MPI_ERR_OTHER, MPI_Comm_join(ends[0], &inter));
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    if (rank == 0) server();
    else client(), join_with_no_partner();
    return MPI_Finalize();
}
