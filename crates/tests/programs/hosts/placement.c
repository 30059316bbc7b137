/* What a job on several hosts knows of them, and that only ranks on different ones connect.
 * Ranks: custom */
#include "check.h"

#include <sys/socket.h>

static int connections(void) {
    int count = 0;
    FOR(fd, 200) {
        struct sockaddr_storage peer;
        count += !getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) && peer.ss_family != AF_UNIX;
    }
    return count;
}

int main(void) {
    start();
    char names[size][MPI_MAX_PROCESSOR_NAME];
    MPI_Get_processor_name(names[rank], &(int){0});
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, names, sizeof *names, MPI_CHAR, WORLD);
    int neighbors = 0;
    FOR(other, size) neighbors += !strcmp(names[other], names[rank]);

    /* Everyone calls everyone at once. */
    MPI_Request requests[size];
    FOR(other, size) MPI_Isend(&rank, 1, MPI_INT, other, 0, WORLD, &requests[other]);
    FOR(other, size) EQUAL(receive_int(other, 0, WORLD), other);
    MPI_Waitall(size, requests, MPI_STATUSES_IGNORE);
    for (int tries = 0; tries < 500 && connections() != size - neighbors; tries++) usleep(10000);
    EQUAL(connections(), size - neighbors);

    MPI_Comm host = GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL);
    EQUAL(size_of(host), neighbors);
    MPI_Comm level = GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL);
    EQUAL(GET(int, MPI_Comm_compare, host, level), MPI_CONGRUENT);
    level = GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_ENV);
    EQUAL_TEXT(value_of(MPI_INFO_ENV, "mpi_hw_resource_type"), "(unset)");

    int *cells;
    MPI_Win win;
    FAILS(MPI_ERR_RMA_SHARED, MPI_Win_allocate_shared(4, 4, MPI_INFO_NULL, WORLD, &cells, &win));
    MPI_Win_allocate_shared(sizeof *cells, sizeof *cells, MPI_INFO_NULL, host, &cells, &win);
    *cells = 100 + rank_in(host);
    MPI_Win_fence(0, win);
    IS_SEQUENCE(cells - rank_in(host), neighbors, 100);
    MPI_Win_free(&win);
    MPI_Finalize();
}
