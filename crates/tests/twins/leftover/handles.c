/* One handle of each of the smaller kinds is never freed.
 * A group that is given out twice must be freed twice.
 * Ranks: 1
 * Report: warning: a group was never freed
 * Report: an operation was never freed
 * Report: an info object was never freed
 * Report: an error handler was never freed
 * Report: an attribute key was never freed
 * Report: a persistent request was never freed
 * Findings: 0 errors and 6 warnings
 */
#include "../twin.h"

static void reduce(void *in, void *inout, int *count, MPI_Datatype *type) {}
static void handle(MPI_Comm *comm, int *code, ...) {}

int main(void) {
    start();
    MPI_Group first = GET(MPI_Group, MPI_Comm_group, WORLD);
    MPI_Group second = GET(MPI_Group, MPI_Comm_group, WORLD);                         /* here */
    MPI_Op op = GET(MPI_Op, MPI_Op_create, reduce, true);                             /* here */
    MPI_Errhandler handler = GET(MPI_Errhandler, MPI_Comm_create_errhandler, handle); /* here */
    MPI_Info info;
    MPI_Request request;
    int key;
    MPI_Info_create(&info);                                                             /* here */
    MPI_Send_init(NULL, 0, MPI_INT, 0, 0, WORLD, &request);                             /* here */
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL); /* here */
    /* These are predefined. */
    GET(MPI_Errhandler, MPI_Comm_get_errhandler, WORLD);
    GET(MPI_Group, MPI_Group_difference, first, second);
    MPI_Group_free(&first);
    if (WRONG) return MPI_Finalize();
    MPI_Group_free(&second);
    MPI_Op_free(&op);
    MPI_Request_free(&request);
    MPI_Comm_free_keyval(&key);
    MPI_Finalize();
    MPI_Errhandler_free(&handler);
    return MPI_Info_free(&info);
}
