/* Spawning copies of this program, one of which spawns again.
 * Ranks: alone 1 3 */
#include "check.h"

enum { LONG = 300000 };
static char *program;

/* Parents and children merge, move a long message, and part. */
static void meet(MPI_Comm inter, bool is_child, int children) {
    int remote = GET(int, MPI_Comm_remote_size, inter);
    EQUAL(is_child ? size_of(inter) : remote, children);
    EQUAL(sum_over(inter, 1), remote);
    MPI_Comm all = GET(MPI_Comm, MPI_Intercomm_merge, inter, is_child);
    EQUAL(rank_in(all), rank_in(inter) + (is_child ? remote : 0));
    int *values = sequence(LONG, rank_in(all));
    MPI_Bcast(values, LONG, MPI_INT, size_of(all) - 1, all);
    IS_SEQUENCE(values, LONG, size_of(all) - 1);
    MPI_Comm_disconnect(&all), MPI_Comm_disconnect(&inter);
    EQUAL(inter, MPI_COMM_NULL);
}

static void child(MPI_Comm parent, char **arguments) {
    char folder[PATH_MAX];
    CONTEXT("(child, %s)", arguments[0] ? arguments[0] : "no arguments");
    CHECK(world_attribute(MPI_UNIVERSE_SIZE) > size);
    if (!arguments[0]) return meet(parent, true, 1);
    if (!strcmp(arguments[0], "single")) {
        EQUAL_TEXT(arguments[1], "two words; $HOME");
        EQUAL_TEXT(getcwd(folder, sizeof folder), "/");
        MPI_Comm offspring;
        MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &offspring, MPI_ERRCODES_IGNORE);
        meet(offspring, false, 1);
        meet(parent, true, 2);
    } else {
        EQUAL_TEXT(arguments[0], rank == 0 ? "first" : "second");
        EQUAL(world_attribute(MPI_APPNUM), rank > 0);
        meet(parent, true, 3);
    }
    EQUAL(GET(MPI_Comm, MPI_Comm_get_parent), MPI_COMM_NULL);
}

static void parent(void) {
    MPI_Comm inter;
    int codes[] = {-1, -1, -1}, root = size - 1;
    MPI_Info where = info_with("wdir", "/");
    MPI_Comm_spawn(rank == root ? program : NULL, (char *[]){"single", "two words; $HOME", NULL}, 2, where,
                   root, WORLD, &inter, codes);
    HOLDS(codes, MPI_SUCCESS, MPI_SUCCESS, -1);
    meet(inter, false, 2);

    char **arguments[] = {(char *[]){"first", NULL}, (char *[]){"second", NULL}};
    MPI_Comm_spawn_multiple(2, (char *[]){program, program}, arguments, INTS(1, 2),
                            (MPI_Info[]){where, MPI_INFO_NULL}, 0, WORLD, &inter, codes);
    HOLDS(codes, MPI_SUCCESS, MPI_SUCCESS, MPI_SUCCESS);
    meet(inter, false, 3);
    MPI_Info_free(&where);

    FAILS(MPI_ERR_SPAWN,
          MPI_Comm_spawn("/no/such/program", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &inter, codes));
    EQUAL(sum_over(WORLD, 1), size);
}

int main(int argc, char **argv) {
    program = realpath(argv[0], NULL);
    start();
    MPI_Comm spawner = GET(MPI_Comm, MPI_Comm_get_parent);
    if (spawner == MPI_COMM_NULL) parent();
    else child(spawner, argv + 1);
    return MPI_Finalize();
}
