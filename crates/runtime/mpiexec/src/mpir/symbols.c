/* The symbols of the MPIR Process Acquisition Interface, version 1.1. They are in C because a tool reads
 * their types from the debug information. */
#include <sys/types.h>

typedef struct {
    char *host_name;
    char *executable_name;
    pid_t pid;
} MPIR_PROCDESC;

MPIR_PROCDESC *MPIR_proctable;
int MPIR_proctable_size;
volatile int MPIR_being_debugged;
volatile int MPIR_debug_state;
char *MPIR_debug_abort_string;

/* A tool only looks whether these are there. */
int MPIR_i_am_starter;
int MPIR_partial_attach_ok;
int MPIR_ignore_queues;

void MPIR_Breakpoint(void) {}
