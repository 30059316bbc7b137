/* Group constructors, and the order of the members that they give.
 * Ranks: 6 */
#include "check.h"

static MPI_Group world;

static void check_members(MPI_Group group, const int *members, int count) {
    int translated[6], own = MPI_UNDEFINED;
    EQUAL(GET(int, MPI_Group_size, group), count);
    MPI_Group_translate_ranks(group, count, INTS(0, 1, 2, 3, 4, 5), world, translated);
    FOR(i, count) {
        EQUAL(translated[i], members[i]);
        if (members[i] == rank) own = i;
    }
    EQUAL(GET(int, MPI_Group_rank, group), own);
}
#define MEMBERS(group, ...) \
    (CONTEXT("(line %d)", __LINE__), check_members(group, INTS(__VA_ARGS__), LENGTH(INTS(__VA_ARGS__))))
#define GROUP(name, ...) GET(MPI_Group, MPI_Group_##name, __VA_ARGS__)
#define RANGES(...) ((int[][3]){__VA_ARGS__})

int main(void) {
    start();
    MPI_Comm_group(WORLD, &world);
    MPI_Group some = GROUP(incl, world, 3, INTS(4, 0, 3)), others = GROUP(excl, world, 3, INTS(5, 0, 2));
    MEMBERS(some, 4, 0, 3);
    MEMBERS(others, 1, 3, 4);
    MEMBERS(GROUP(union, some, others), 4, 0, 3, 1);
    MEMBERS(GROUP(intersection, some, others), 4, 3);
    MEMBERS(GROUP(difference, world, some), 1, 2, 5);
    MEMBERS(GROUP(range_incl, world, 2, RANGES({5, 0, -2}, {0, 3, 2})), 5, 3, 1, 0, 2);
    MEMBERS(GROUP(range_excl, world, 1, RANGES({1, 5, 3})), 0, 2, 3, 5);

    EQUAL(GET(int, MPI_Group_compare, world, GROUP(incl, world, 6, INTS(0, 1, 2, 3, 4, 5))), MPI_IDENT);
    EQUAL(GET(int, MPI_Group_compare, world, GROUP(union, some, world)), MPI_SIMILAR);
    EQUAL(GET(int, MPI_Group_compare, some, others), MPI_UNEQUAL);
    EQUAL(GET(int, MPI_Group_compare, GROUP(difference, some, world), MPI_GROUP_EMPTY), MPI_IDENT);

    int ranks[3];
    MPI_Group_translate_ranks(world, 3, INTS(3, 1, MPI_PROC_NULL), some, ranks);
    HOLDS(ranks, 2, MPI_UNDEFINED, MPI_PROC_NULL);

    MPI_Group none = GROUP(incl, world, 0, ranks);
    EQUAL(none, MPI_GROUP_EMPTY);
    MPI_Group_free(&none);
    EQUAL(none, MPI_GROUP_NULL);
    FAILS(MPI_ERR_RANK, MPI_Group_incl(world, 1, INTS(6), &none));
    FAILS(MPI_ERR_RANK, MPI_Group_excl(world, 2, INTS(1, 1), &none));
    FAILS(MPI_ERR_ARG, MPI_Group_range_incl(world, 1, RANGES({0, 3, 0}), &none));
    FAILS(MPI_ERR_ARG, MPI_Group_range_incl(world, 1, RANGES({3, 0, 1}), &none));
    FAILS(MPI_ERR_RANK, MPI_Group_range_excl(world, 1, RANGES({0, INT_MAX, 1}), &none));
    FAILS(MPI_ERR_RANK, MPI_Group_range_incl(world, 1, RANGES({INT_MAX, INT_MIN, INT_MIN}), &none));
    FAILS(MPI_ERR_RANK, MPI_Group_translate_ranks(some, 1, INTS(3), world, ranks));
    return MPI_Finalize();
}
