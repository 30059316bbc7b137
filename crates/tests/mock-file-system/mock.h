/* What a test can learn from the mock, and make it do. */
#pragma once
#include <stdbool.h>

enum { KIB = 1 << 10, MIB = 1 << 20 };
enum { SERVERS = 8, DEFAULT_UNIT = MIB, DEFAULT_FACTOR = 1, GPFS_BLOCK = 4 * MIB, MOST_LOGGED = 64 };

struct MockFileSystem {
    /* This process's calls. Each command of fcntl that concerns locks counts as a lock. */
    _Atomic int locks, reads, writes;
    struct {
        long start, end;
    } written[MOST_LOGGED];
    bool forbids_striping;        /* as a site may */
    bool has_progressive_default; /* 1 stripe of DEFAULT_UNIT, and further on all servers with twice that */
};

extern struct MockFileSystem mock __attribute__((weak));
