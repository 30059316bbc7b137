/* Long messages and windows work with process_vm_readv and process_vm_writev denied, as in many containers.
 * Ranks: 2 4 */
#include "check.h"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static void deny_cross_memory_calls(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}) == 0);
    struct iovec word = {&rank, sizeof rank};
    CHECK(process_vm_readv(getpid(), &word, 1, &word, 1, 0) == -1 && errno == EPERM);
}

int main(void) {
    enum { LONG = 2 << 20 };
    deny_cross_memory_calls();
    start();
    int *out = sequence(LONG, rank), *in = sequence(LONG, -1);
    FOR(sleeper, 2) { /* a peer that is busy elsewhere is when a direct copy would pay */
        MPI_Request request = GET(MPI_Request, MPI_Isend, out, LONG, MPI_INT, next_rank(), 0, WORLD);
        if (rank % 2 == sleeper) usleep(30000);
        MPI_Recv(memset(in, 0, LONG * sizeof *in), LONG, MPI_INT, previous_rank(), 0, WORLD,
                 MPI_STATUS_IGNORE);
        await(&request);
        IS_SEQUENCE(in, LONG, previous_rank());
    }
    MPI_Allreduce(out, in, LONG, MPI_INT, MPI_MAX, WORLD);
    IS_SEQUENCE(in, LONG, size - 1);
    MPI_Win win = GET(MPI_Win, MPI_Win_create, in, LONG * sizeof *in, sizeof *in, MPI_INFO_NULL, WORLD);
    MPI_Win_lock_all(0, win);
    MPI_Put(out, LONG, MPI_INT, next_rank(), 0, LONG, MPI_INT, win);
    MPI_Win_flush(next_rank(), win);
    MPI_Accumulate(&size, 1, MPI_INT, next_rank(), 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    EQUAL(in[0], previous_rank() + size);
    IS_SEQUENCE(in + 1, LONG - 1, previous_rank() + 1);
    return MPI_Finalize();
}
