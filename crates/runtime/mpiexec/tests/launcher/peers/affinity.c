/* Preloaded into another launcher, this gives it the 32 CPUs of the presented host, and notes each process's for `probe`. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

enum { CPUS = 32 };

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    (void)pid;
    CPU_ZERO_S(size, set);
    for (int cpu = 0; cpu < CPUS; cpu++)
        CPU_SET_S(cpu, size, set);
    return 0;
}

int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *set) {
    char path[64];
    snprintf(path, sizeof path, "/dev/shm/cpus.%d", pid ? pid : getpid());
    FILE *file = fopen(path, "w");
    if (!file)
        return -1;
    for (int cpu = 0, written = 0; cpu < CPUS; cpu++)
        if (CPU_ISSET_S(cpu, size, set))
            fprintf(file, written++ ? ",%d" : "%d", cpu);
    return fclose(file);
}
