#include "check.h"

/* Resident memory in bytes: "VmRSS" now, or "VmHWM" at its highest. */
static inline long resident(const char *field) {
    char line[200];
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, field, strlen(field))) kib = atol(line + strlen(field) + 1);
    fclose(status);
    CHECK(kib > 0);
    return 1024 * kib;
}

static inline int mappings(void) {
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int letter; (letter = fgetc(maps)) != EOF;) count += letter == '\n';
    fclose(maps);
    return count;
}
