/* Info objects, before MPI_Init, during and after, and the environment's.
 * Ranks: alone 2 */
#include "check.h"

static int keys_in(MPI_Info info) { return GET(int, MPI_Info_get_nkeys, info); }

static void has_keys(MPI_Info info, const char *letters) {
    char key[MPI_MAX_INFO_KEY];
    EQUAL(keys_in(info), strlen(letters));
    FOR(i, keys_in(info)) MPI_Info_get_nthkey(info, i, key), CHECK(key[0] == letters[i] && !key[1]);
}

static void order_and_case(void) {
    MPI_Info info = info_with("z", "1");
    MPI_Info_set(info, "a", "2"), MPI_Info_set(info, "A", ""), MPI_Info_set(info, "m", "4");
    MPI_Info_set(info, "z", "again");
    MPI_Info copy = GET(MPI_Info, MPI_Info_dup, info);
    MPI_Info_delete(info, "a");
    has_keys(info, "zAm"), has_keys(copy, "zaAm");
    EQUAL_TEXT(value_of(copy, "z"), "again");
    EQUAL_TEXT(value_of(info, "A"), "");
    EQUAL_TEXT(value_of(info, "a"), "(unset)");
    MPI_Info_free(&info), MPI_Info_free(&copy);
    EQUAL(info, MPI_INFO_NULL);
}

/* The length of MPI_Info_get leaves the terminator out; that of MPI_Info_get_string counts it. */
static void lengths(void) {
    MPI_Info info = info_with("key", "value");
    int length = -1;
    CHECK(GET(int, MPI_Info_get_valuelen, info, "key", &length) && length == 5);
    CHECK(!GET(int, MPI_Info_get_valuelen, info, "other", &length) && length == 5);
    FOR(room, 8) {
        char old[] = "#########", new[] = "#########";
        int kept = room < 5 ? room : 5;
        CHECK(GET(int, MPI_Info_get, info, "key", room, old));
        CHECK(!strncmp(old, "value", kept) && old[kept] == 0 && old[room + 1] == '#');
        length = room + 1;
        CHECK(GET(int, MPI_Info_get_string, info, "key", &length, new) && length == 6);
        CHECK(!strcmp(old, new) && new[room + 1] == '#');
    }
    char untouched[] = "#";
    length = 0;
    CHECK(GET(int, MPI_Info_get_string, info, "key", &length, untouched) && length == 6);
    CHECK(!GET(int, MPI_Info_get_string, info, "other", &length, untouched) && length == 6);
    CHECK(!GET(int, MPI_Info_get, info, "other", 1, untouched));
    EQUAL_TEXT(untouched, "#");
    MPI_Info_free(&info);
}

static const char *text_of_length(int length) { return memset(calloc(length + 1, 1), 'x', length); }

static void limits(void) {
    const char *key = text_of_length(MPI_MAX_INFO_KEY - 1), *value = text_of_length(MPI_MAX_INFO_VAL - 1);
    MPI_Info info = info_with(key, value);
    EQUAL_TEXT(value_of(info, key), value);
    FAILS(MPI_ERR_INFO_KEY, MPI_Info_set(info, text_of_length(MPI_MAX_INFO_KEY + 1), "v"));
    FAILS(MPI_ERR_INFO_KEY, MPI_Info_set(info, "", "v"));
    FAILS(MPI_ERR_INFO_VALUE, MPI_Info_set(info, "k", text_of_length(MPI_MAX_INFO_VAL + 1)));
    FAILS(MPI_ERR_INFO_NOKEY, MPI_Info_delete(info, "k"));
    FAILS(MPI_ERR_ARG, MPI_Info_get_nthkey(info, 1, (char[MPI_MAX_INFO_KEY]){0}));
    FAILS(MPI_ERR_INFO, MPI_Info_set(MPI_INFO_NULL, "k", "v"));
    FAILS(MPI_ERR_INFO, MPI_Info_set(MPI_INFO_ENV, "k", "v"));
    FAILS(MPI_ERR_INFO, MPI_Info_free(&(MPI_Info){MPI_INFO_ENV}));
    EQUAL(keys_in(info), 1);
    MPI_Info_free(&info);
}

int main(int argc, char **argv) {
    order_and_case(), lengths();
    MPI_Info early = GET(MPI_Info, MPI_Info_create_env, argc, argv);
    EQUAL_TEXT(value_of(early, "command"), argv[0]);
    start();
    limits();
    EQUAL_TEXT(value_of(MPI_INFO_ENV, "command"), argv[0]);
    EQUAL(atoi(value_of(MPI_INFO_ENV, "maxprocs")), size);
    MPI_Finalize();
    EQUAL_TEXT(value_of(early, "command"), argv[0]);
    MPI_Info_free(&early);
    order_and_case();
}
