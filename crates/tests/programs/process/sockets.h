/* Finding and calling this process's own sockets, as a program that is not an MPI client would. */
#include "check.h"
#include <sys/socket.h>
#include <sys/un.h>

typedef struct {
    struct sockaddr_un name;
    socklen_t length;
} Address;

/* The address of this process's listening socket whose abstract name starts so. */
static inline Address own_socket(const char *prefix) {
    FOR(fd, 200) {
        Address own = {.length = sizeof own.name};
        if (getsockname(fd, (void *)&own.name, &own.length) == 0 && own.name.sun_family == AF_UNIX &&
            !strncmp(own.name.sun_path + 1, prefix, strlen(prefix)))
            return own;
    }
    FAIL("no socket is called %s", prefix);
}

static inline int call(Address address, const void *words, int length) {
    int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(connect(line, (void *)&address.name, address.length) == 0);
    send(line, words, length, MSG_NOSIGNAL);
    return line;
}

static inline uint64_t secret_of(const char *port) { return strtoull(strrchr(port, ':') + 1, NULL, 16); }
