/* Shows which locks a call holds: it is given memory that faults, and the handler stalls its thread while
 * others try to go on. */
#pragma once
#include "check.h"
#include <sys/mman.h>

/* Other threads must count so many turns during a stall. An attempt may fail while a shard is still being set
 * up, or if they get no core. */
enum { TRAP_BYTES = 1 << 20, TURNS_TO_PASS = 4, ATTEMPTS = 25, MILLISECONDS_MORE_EACH = 50 };

static void *trap;
static atomic_int turns, attempt;
static atomic_bool is_stalled, has_stalled, have_others_gone_on;

static void stall(int signal_number, siginfo_t *fault, void *unused) {
    (void)unused;
    if ((size_t)((char *)fault->si_addr - (char *)trap) >= TRAP_BYTES)
        return (void)signal(signal_number, SIG_DFL);
    mprotect(trap, TRAP_BYTES, PROT_READ | PROT_WRITE);
    int enough = turns + TURNS_TO_PASS;
    is_stalled = true;
    for (int waited = 0; turns < enough && waited < attempt * MILLISECONDS_MORE_EACH; waited++) usleep(1000);
    if (turns >= enough) have_others_gone_on = true;
    has_stalled = true;
    is_stalled = false;
}

static inline void make_trap(void) {
    trap = mmap(NULL, TRAP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = stall, .sa_flags = SA_SIGINFO}, NULL);
}

/* The next thread that touches the trap stalls. */
static inline void set_trap(void) {
    has_stalled = have_others_gone_on = false;
    mprotect(trap, TRAP_BYTES, PROT_NONE);
}

/* All ranks repeat something in which rank 0 stalls, until its other threads have gone on meanwhile. */
static inline void require_others_go_on(void (*body)(void)) {
    int has_passed = false;
    for (attempt = 1; !has_passed; attempt++) {
        CHECK(attempt <= ATTEMPTS);
        body();
        has_passed = have_others_gone_on;
        MPI_Bcast(&has_passed, 1, MPI_INT, 0, WORLD);
    }
}
