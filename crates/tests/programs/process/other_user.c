/* A process of another user gets nothing from this job's sockets, and cannot pose as them.
 * Ranks: alone */
#include "sockets.h"
#include <fcntl.h>

enum { NOBODY = 65534 };
static char port[MPI_MAX_PORT_NAME], service[40];

/* Forks. It is true in the child, which belongs to another user. */
static bool as_stranger(pid_t *child) {
    if ((*child = fork()) != 0) return false;
    CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    alarm(30);
    return true;
}

static void succeeds(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static bool answers(int line) { return read(line, &(char){0}, 1) == 1; }

/* Both call MPI_Comm_join; they get no communicator, and the socket is theirs again. */
static void join(int end) {
    start();
    EQUAL(GET(MPI_Comm, MPI_Comm_join, end), MPI_COMM_NULL);
    char got;
    CHECK(write(end, "x", 1) == 1 && read(end, &got, 1) == 1 && got == 'x');
}

/* The job's shared memory, which starts with the job's id. */
static const char *memory_file(void) {
    static char path[40];
    FOR(fd, 200) {
        char target[40] = "";
        snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "memfd:tutti ")) return path;
    }
    FAIL("%s", "no shared memory is open");
}

static void stranger_calls(Address port_socket, Address name_socket) {
    Address fd_server = own_socket("tutti/fd-server/");
    const char *memory = memory_file();
    uint64_t secret = secret_of(port), job;
    CHECK(read(open(memory, O_RDONLY), &job, sizeof job) == sizeof job);
    pid_t child;
    if (as_stranger(&child)) {
        call(port_socket, "", 0), call(name_socket, "", 0), call(fd_server, "", 0); /* these stay silent */
        CHECK(!answers(call(port_socket, &secret, sizeof secret)));
        CHECK(!answers(call(name_socket, "", 0)));
        CHECK(!answers(call(fd_server, &job, sizeof job)));
        CHECK(open(memory, O_RDONLY) == -1);
        _exit(0);
    }
    MPI_Info timeout = info_with("timeout", "0.05");
    int status;
    do FAILS(MPI_ERR_PORT, MPI_Comm_accept(port, timeout, 0, SELF, &(MPI_Comm){0}));
    while (waitpid(child, &status, WNOHANG) == 0);
    EQUAL(status, 0);
    CHECK(answers(call(name_socket, "", 0)) && answers(call(fd_server, &job, sizeof job)));
}

/* It takes an address that this job has given up, and is told nothing. */
static pid_t stranger_listens(Address address) {
    pid_t child;
    int ready[2];
    CHECK(pipe(ready) == 0);
    if (as_stranger(&child)) {
        int door = socket(AF_UNIX, SOCK_STREAM, 0);
        CHECK(bind(door, (void *)&address.name, address.length) == 0 && listen(door, 9) == 0);
        CHECK(write(ready[1], "", 1) == 1);
        int caller = accept(door, NULL, NULL);
        send(caller, "lure", 5, MSG_NOSIGNAL);
        _exit(answers(caller));
    }
    close(ready[1]), CHECK(answers(ready[0]));
    return child;
}

int main(int argc, char **argv) {
    if (argc > 1) { /* another job of the same user, for which all of this works */
        start();
        MPI_Lookup_name(argv[1], MPI_INFO_NULL, port);
        MPI_Comm inter = GET(MPI_Comm, MPI_Comm_connect, port, MPI_INFO_NULL, 0, SELF);
        return MPI_Comm_disconnect(&inter), MPI_Finalize();
    }
    if (geteuid() != 0) return fputs("skipped: only root can become another user\n", stderr), !!getenv("CI");
    pid_t child;
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    if (as_stranger(&child)) join(ends[1]), _exit(MPI_Finalize());
    join(ends[0]), succeeds(child);

    snprintf(service, sizeof service, "other_user/%d", getpid());
    MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name(service, MPI_INFO_NULL, port);
    FAILS(MPI_ERR_SERVICE, MPI_Publish_name(service, MPI_INFO_NULL, port));
    Address port_socket = own_socket("tutti/port/"), name_socket = own_socket("tutti/name/");
    if ((child = fork()) == 0) _exit(execl(argv[0], argv[0], service, NULL));
    MPI_Comm inter = GET(MPI_Comm, MPI_Comm_accept, port, MPI_INFO_NULL, 0, SELF);
    MPI_Comm_disconnect(&inter), succeeds(child);
    stranger_calls(port_socket, name_socket);

    MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_Close_port(port);
    child = stranger_listens(port_socket);
    FAILS(MPI_ERR_PORT, MPI_Comm_connect(port, MPI_INFO_NULL, 0, SELF, &inter));
    succeeds(child), child = stranger_listens(name_socket);
    FAILS(MPI_ERR_NAME, MPI_Lookup_name(service, MPI_INFO_NULL, port));
    succeeds(child);
    return MPI_Finalize();
}
