/* Ports, published names and MPI_Comm_join, between two parts of one job.
 * Ranks: 2 5 */
#include "check.h"
#include <arpa/inet.h>

static char port[MPI_MAX_PORT_NAME], service[40];

static void talk(MPI_Comm inter, int remote) {
    EQUAL(GET(int, MPI_Comm_remote_size, inter), remote);
    EQUAL(sum_over(inter, 3), 3 * remote);
    MPI_Comm_disconnect(&inter);
}

/* Even ranks serve and odd ranks connect, twice through one port. Only the roots know its name. */
static void client_and_server(void) {
    MPI_Comm side = GET(MPI_Comm, MPI_Comm_split, WORLD, rank % 2, 0);
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name(service, MPI_INFO_NULL, port);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Lookup_name(service, MPI_INFO_NULL, port);
    FOR(late, 2) {
        if (rank % 2 == late) usleep(20000);
        talk(GET(MPI_Comm, (rank % 2 ? MPI_Comm_connect : MPI_Comm_accept), port, MPI_INFO_NULL, 0, side),
             size - size_of(side));
    }
    if (rank == 0) MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_Close_port(port);
    MPI_Barrier(WORLD);
    if (rank % 2)
        FAILS_ON(side, MPI_ERR_PORT, MPI_Comm_connect(port, MPI_INFO_NULL, 0, side, &(MPI_Comm){0}));
    FAILS(MPI_ERR_NAME, MPI_Lookup_name(service, MPI_INFO_NULL, port));
    if (rank == 0) FAILS(MPI_ERR_SERVICE, MPI_Unpublish_name(service, MPI_INFO_NULL, port));
    MPI_Comm_free(&side);
}

static void nobody_accepts(void) {
    MPI_Comm inter;
    MPI_Info timeout = info_with("timeout", "1");
    MPI_Open_port(MPI_INFO_NULL, port);
    double began = MPI_Wtime();
    FAILS(MPI_ERR_PORT, MPI_Comm_connect(port, timeout, 0, WORLD, &inter));
    if (rank == 0) CHECK(MPI_Wtime() - began > 0.9);
    MPI_Close_port(port), MPI_Info_free(&timeout);
    FAILS(MPI_ERR_PORT, MPI_Comm_connect("not a port", MPI_INFO_NULL, 0, WORLD, &inter));
}

static int loopback_connection(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int own = socket(AF_INET, SOCK_STREAM, 0);
    if (rank == 1) {
        address.sin_port = receive_int(0, 0, WORLD);
        CHECK(connect(own, (void *)&address, sizeof address) == 0);
        return own;
    }
    CHECK(bind(own, (void *)&address, sizeof address) == 0 && listen(own, 1) == 0);
    getsockname(own, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    send_int(address.sin_port, 1, 0, WORLD);
    return accept(own, NULL, NULL);
}

/* The socket is the caller's again afterwards, with nothing left in it. */
static void join(void) {
    int connection = loopback_connection(), got;
    MPI_Comm inter = GET(MPI_Comm, MPI_Comm_join, connection);
    CHECK(write(connection, &rank, sizeof rank) == sizeof rank);
    CHECK(read(connection, &got, sizeof got) == sizeof got && got == 1 - rank);
    talk(inter, 1);
}

int main(void) {
    start();
    snprintf(service, sizeof service, "a service/%d", sum_over(WORLD, rank ? 0 : getpid()));
    if (rank < 2) join();
    client_and_server();
    nobody_accepts();
    return MPI_Finalize();
}
