/* Walks the categories without MPI_Init, and prints what they hold as the rows of docs/tools.md.
 * Ranks: custom */
#include "tool.h"

static char name[100], description[300];

static const char *type_name(MPI_Datatype type) {
    if (type == MPI_INT32_T) return "MPI_INT32_T";
    if (type == MPI_DOUBLE) return "MPI_DOUBLE";
    EQUAL(type, MPI_UNSIGNED_LONG_LONG);
    return "MPI_UNSIGNED_LONG_LONG";
}

static const char *class_name(int class) {
    if (class == MPI_T_PVAR_CLASS_LEVEL) return "level";
    if (class == MPI_T_PVAR_CLASS_HIGHWATERMARK) return "high watermark";
    if (class == MPI_T_PVAR_CLASS_COUNTER) return "counter";
    if (class == MPI_T_PVAR_CLASS_AGGREGATE) return "aggregate";
    EQUAL(class, MPI_T_PVAR_CLASS_TIMER);
    return "timer";
}

static void cvar(const char *category, int index) {
    int verbosity, bind, scope;
    MPI_Datatype type;
    MPI_T_enum items;
    OK(MPI_T_cvar_get_info(index, TEXT(name), &verbosity, &type, &items, TEXT(description), &bind, &scope));
    CHECK(verbosity == MPI_T_VERBOSITY_USER_BASIC && items == MPI_T_ENUM_NULL && *description);
    CHECK(bind == MPI_T_BIND_NO_OBJECT && scope == MPI_T_SCOPE_LOCAL);
    EQUAL(ASK(int, MPI_T_cvar_get_index, name), index);
    printf("| `%s` | `%s` | `%s` |\n", category, name, type_name(type));
}

static void pvar(const char *category, int index) {
    int class, bind, readonly, continuous, atomic;
    MPI_Datatype type;
    OK(MPI_T_pvar_get_info(index, TEXT(name), NULL, &class, &type, NULL, TEXT(description), &bind, &readonly,
                           &continuous, &atomic));
    bool level = class == MPI_T_PVAR_CLASS_LEVEL;
    CHECK(bind == MPI_T_BIND_NO_OBJECT && readonly == level && continuous == level && atomic == !level);
    EQUAL(type, class == MPI_T_PVAR_CLASS_TIMER ? MPI_DOUBLE : MPI_UNSIGNED_LONG_LONG);
    EQUAL(ASK(int, MPI_T_pvar_get_index, name, class), index);
    printf("| `%s` | `%s` | %s | %s |\n", category, name, class_name(class), description);
}

static void event(const char *category, int index) {
    char element[100];
    int count = 8, bind;
    MPI_Datatype types[8];
    MPI_Aint places[8];
    MPI_T_enum items;
    OK(MPI_T_event_get_info(index, TEXT(name), NULL, types, places, &count, &items, NULL, TEXT(description),
                            &bind));
    EQUAL(ASK(int, MPI_T_event_get_index, name), index);
    int listed;
    OK(MPI_T_enum_get_info(items, &listed, TEXT(element)));
    EQUAL(listed, count);
    EQUAL_TEXT(element, name);
    printf("| `%s` | `%s` | %s |", category, name,
           bind == MPI_T_BIND_MPI_COMM ? "a communicator" : "nothing");
    FOR(i, count) {
        OK(MPI_T_enum_get_item(items, i, &listed, TEXT(element)));
        CHECK(listed == i && types[i] == MPI_UINT64_T && places[i] == 8 * i);
        printf("%s `%s`", i ? "," : "", element);
    }
    printf(" | %s |\n", description);
    REFUSES(INVALID_INDEX, MPI_T_enum_get_item(items, count, NULL, NULL, NULL));

    int room = 0;
    places[0] = -1;
    OK(MPI_T_event_get_info(index, NULL, NULL, NULL, NULL, places, &room, NULL, NULL, NULL, NULL, NULL));
    CHECK(room == count && places[0] == -1);
}

static int seen[4];

static void walk(int index) {
    char category[100];
    int counts[4], members[100];
    OK(MPI_T_category_get_info(index, TEXT(category), TEXT(description), counts, counts + 1, counts + 3));
    OK(MPI_T_category_get_num_events(index, counts + 2));
    EQUAL(ASK(int, MPI_T_category_get_index, category), index);
    int (*list[])(int, int, int *) = {MPI_T_category_get_cvars, MPI_T_category_get_pvars,
                                      MPI_T_category_get_events, MPI_T_category_get_categories};
    void (*show[])(const char *, int) = {cvar, pvar, event};
    FOR(kind, 4) {
        memset(members, -1, sizeof members);
        OK(list[kind](index, 1, members));
        EQUAL(members[1], -1);
        OK(list[kind](index, LENGTH(members), members));
        EQUAL(members[counts[kind]], -1);
        seen[kind] += counts[kind];
        FOR(i, counts[kind]) kind < 3 ? show[kind](category, members[i]) : walk(members[i]);
    }
}

static void strings(void) {
    char text[] = "xxxx";
    int len = 3;
    OK(MPI_T_category_get_info(0, text, &len, text, NULL, NULL, NULL, NULL));
    CHECK(len == sizeof "tutti" && !memcmp(text, "tu\0x", 4));
    OK(MPI_T_category_get_info(0, NULL, (len = 3, &len), text + 3, &(int){0}, NULL, NULL, NULL));
    CHECK(len == sizeof "tutti" && text[3] == 'x');
}

static void refusals(void) {
    int out;
    REFUSES(INVALID_NAME, MPI_T_category_get_index("Tutti", &out));
    REFUSES(INVALID_NAME, MPI_T_cvar_get_index("TUTTI_CC", &out));
    REFUSES(INVALID_NAME, MPI_T_pvar_get_index("sleeps", MPI_T_PVAR_CLASS_LEVEL, &out));
    REFUSES(INVALID_NAME, MPI_T_event_get_index("", &out));
    REFUSES(INVALID, MPI_T_event_get_index(NULL, &out));
    REFUSES(INVALID_INDEX, MPI_T_category_get_num_events(-1, &out));
    REFUSES(INVALID_INDEX, MPI_T_cvar_get_info(seen[0], 0, 0, 0, 0, 0, 0, 0, 0, 0));
    REFUSES(INVALID_INDEX, MPI_T_pvar_get_info(seen[1], 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
    REFUSES(INVALID_INDEX, MPI_T_event_get_info(seen[2], 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
    REFUSES(INVALID_HANDLE, MPI_T_enum_get_info(MPI_T_ENUM_NULL, &out, NULL, NULL));
}

int main(void) {
    start_tools();
    int edition = ASK(int, MPI_T_category_changed);
    walk(ASK(int, MPI_T_category_get_index, "tutti"));
    HOLDS(seen, ASK(int, MPI_T_cvar_get_num), ASK(int, MPI_T_pvar_get_num), ASK(int, MPI_T_event_get_num),
          ASK(int, MPI_T_category_get_num) - 1);
    strings();
    refusals();
    EQUAL(ASK(int, MPI_T_category_changed), edition);
    return MPI_T_finalize();
}
