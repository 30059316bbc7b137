#include "check.h"

/* Resident memory in bytes: "VmRSS" now, or "VmHWM" at its highest. */
static long resident(const char *field) {
    char line[200];
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, field, strlen(field))) kib = atol(line + strlen(field) + 1);
    fclose(status);
    CHECK(kib > 0);
    return 1024 * kib;
}
