/* Attribute caching on communicators and datatypes, in the current and the deprecated form.
 * Ranks: 1 2 */
#include "check.h"

/* Values are letters. Callbacks note a copy as its letter and a deletion as the capital. */
static char notes[64];
static int result = MPI_SUCCESS;
#define NOTED(expected)                 \
    do {                                \
        EQUAL_TEXT(notes, expected);    \
        memset(notes, 0, sizeof notes); \
    } while (0)
#define LETTER(letter) ((void *)(intptr_t)(letter))

static int note(intptr_t letter, void *state) {
    EQUAL(state, notes);
    notes[strlen(notes)] = letter;
    return result;
}

/* Defines a test of one family of calls. The callbacks call MPI, and a copy is the next letter. */
#define FAMILY(name, Object, parent, dup, release, create_keyval, free_keyval, set, get, erase, KEEP, DROP, \
               IGNORE)                                                                                      \
    static intptr_t name##_value(Object object, int key) {                                                  \
        void *value;                                                                                        \
        return GET(int, get, object, key, &value) ? (intptr_t)value : 0;                                    \
    }                                                                                                       \
    static int name##_copy(Object old, int key, void *state, void *value, void *copy, int *kept) {          \
        EQUAL(MPI_Initialized(kept), MPI_SUCCESS); /* which also says to keep the copy */                   \
        *(char **)copy = (char *)value + 1;                                                                 \
        return note((intptr_t)value, state);                                                                \
    }                                                                                                       \
    static int name##_delete(Object object, int key, void *value, void *state) {                            \
        MPI_Comm scratch = GET(MPI_Comm, MPI_Comm_split, SELF, 0, 0);                                       \
        MPI_Comm_free(&scratch);                                                                            \
        return note((intptr_t)value - 'a' + 'A', state);                                                    \
    }                                                                                                       \
    static void name(void) {                                                                                \
        CONTEXT("(" #name ")");                                                                             \
        const bool is_comm = !strcmp(#Object, "MPI_Comm"); /* handles may all be of one type */             \
        Object object = GET(Object, dup, parent), copy;                                                     \
        int key, kept, dropped;                                                                             \
        create_keyval(name##_copy, name##_delete, &key, notes);                                             \
        create_keyval(KEEP, IGNORE, &kept, NULL), create_keyval(DROP, IGNORE, &dropped, NULL);              \
        EQUAL(name##_value(object, key), 0);                                                                \
        set(object, key, LETTER('a')), set(object, key, LETTER('c'));                                       \
        NOTED("A");                                                                                         \
        set(object, kept, LETTER('k')), set(object, dropped, LETTER('x'));                                  \
        dup(object, &copy);                                                                                 \
        NOTED("c");                                                                                         \
        CHECK(name##_value(copy, key) == 'd' && name##_value(object, key) == 'c');                          \
        CHECK(name##_value(copy, kept) == 'k' && !name##_value(copy, dropped));                             \
        erase(copy, key);                                                                                   \
        NOTED("D");                                                                                         \
        EQUAL(name##_value(copy, key), 0);                                                                  \
        release(&copy);                                                                                     \
        NOTED("");                                                                                          \
                                                                                                            \
        result = MPI_ERR_OTHER;                                                                             \
        FAILS_ON(RAISED_ON(object), MPI_ERR_OTHER, dup(object, &copy));                                     \
        NOTED("c");                                                                                         \
        FAILS_ON(RAISED_ON(object), MPI_ERR_OTHER, erase(object, key));                                     \
        NOTED("C");                                                                                         \
        EQUAL(name##_value(object, key), 'c');                                                              \
        result = MPI_SUCCESS;                                                                               \
                                                                                                            \
        free_keyval(&key), free_keyval(&kept), free_keyval(&dropped); /* while in use */                    \
        EQUAL(key, MPI_KEYVAL_INVALID);                                                                     \
        FAILS_ON(RAISED_ON(object), MPI_ERR_KEYVAL, set(object, key, NULL));                                \
        dup(object, &copy), release(&copy), release(&object);                                               \
        NOTED("cDC");                                                                                       \
    }
#define RAISED_ON(object) (is_comm ? (MPI_Comm)object : SELF)

FAMILY(comms, MPI_Comm, WORLD, MPI_Comm_dup, MPI_Comm_free, MPI_Comm_create_keyval, MPI_Comm_free_keyval,
       MPI_Comm_set_attr, MPI_Comm_get_attr, MPI_Comm_delete_attr, MPI_COMM_DUP_FN, MPI_COMM_NULL_COPY_FN,
       MPI_COMM_NULL_DELETE_FN);
FAMILY(deprecated, MPI_Comm, WORLD, MPI_Comm_dup, MPI_Comm_free, MPI_Keyval_create, MPI_Keyval_free,
       MPI_Attr_put, MPI_Attr_get, MPI_Attr_delete, MPI_DUP_FN, MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN);
FAMILY(types, MPI_Datatype, MPI_INT, MPI_Type_dup, MPI_Type_free, MPI_Type_create_keyval,
       MPI_Type_free_keyval, MPI_Type_set_attr, MPI_Type_get_attr, MPI_Type_delete_attr, MPI_TYPE_DUP_FN,
       MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN);

static void predefined(void) {
    CHECK(world_attribute(MPI_TAG_UB) >= 32767);
    EQUAL(world_attribute(MPI_IO), MPI_ANY_SOURCE);
    EQUAL(world_attribute(MPI_APPNUM), 0);
    CHECK((unsigned)world_attribute(MPI_WTIME_IS_GLOBAL) <= 1);
    FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL));
    FAILS(MPI_ERR_KEYVAL, MPI_Comm_delete_attr(WORLD, MPI_TAG_UB));
    int of_types;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &of_types, NULL);
    FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, of_types, NULL));
}

/* A callback that removes another attribute of the object that is being freed. */
static int remove_other(MPI_Comm comm, int key, void *other, void *state) {
    return comms_value(comm, *(int *)other) ? MPI_Comm_delete_attr(comm, *(int *)other) : MPI_SUCCESS;
}

static void changed_by_a_callback(void) {
    int victim, remover;
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Comm_create_keyval(comms_copy, comms_delete, &victim, notes);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, remove_other, &remover, NULL);
    MPI_Comm_set_attr(comm, victim, LETTER('v')), MPI_Comm_set_attr(comm, remover, &victim);
    MPI_Comm_free(&comm);
    NOTED("V");
}

/* A freed key still reaches the attributes that use it, and ends with the last of them. */
static void freed_key(void) {
    int key;
    MPI_Comm_create_keyval(comms_copy, comms_delete, &key, notes);
    MPI_Comm_set_attr(WORLD, key, LETTER('f'));
    FOR(i, 2) MPI_Comm_free_keyval(INTS(key));
    EQUAL(comms_value(WORLD, key), 'f');
    MPI_Comm_delete_attr(WORLD, key);
    NOTED("F");
    FAILS(MPI_ERR_KEYVAL, MPI_Comm_free_keyval(INTS(key)));
    FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, key, NULL));
}

static int at_finalize(MPI_Comm comm, int key, void *value, void *state) {
    CHECK(!GET(int, MPI_Finalized) && sum_over(WORLD, 1) == size);
    return note((intptr_t)value, state);
}

int main(void) {
    start();
    comms(), deprecated(), types();
    CONTEXT("(special cases)");
    predefined();
    changed_by_a_callback();
    freed_key();
    int keys[3];
    FOR(i, 3) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &keys[i], notes);
    FOR(i, 3) MPI_Comm_set_attr(SELF, keys[(i + 1) % 3], LETTER('1' + i));
    MPI_Finalize();
    NOTED("321");
}
