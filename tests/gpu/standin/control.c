/* Failures on demand, and the checks that all stand-ins share. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "standin.h"

#define MOST_FUNCTIONS 64
#define MOST_OBJECTS 4096

static standin_tally tallies[MOST_FUNCTIONS + 1], doomed;
static void *objects[MOST_OBJECTS];
static int live_objects;
static bool has_failed, ever_failed;

void standin_fail(const char *function, int call)
{
    doomed = (standin_tally){function, call};
    has_failed = false;
    memset(tallies, 0, sizeof tallies);
}

bool standin_has_failed(void)
{
    return has_failed;
}

const standin_tally *standin_tallies(void)
{
    return tallies;
}

/* cuda.h renames some functions, as in cuMemAlloc_v2. */
static bool names(const char *name, const char *function)
{
    return name && strncmp(name, function, strlen(name)) == 0 && strchr("_", function[strlen(name)]);
}

bool standin_fails(const char *function)
{
    standin_tally *tally = tallies;
    while (tally->function && tally->function != function)
        tally++;
    STANDIN_REQUIRE(tally < tallies + MOST_FUNCTIONS);
    if (!tally->function && getenv("STANDIN_TRACE"))
        fprintf(stderr, "stand-in: first %s on the %s thread\n", function,
                gettid() == getpid() ? "main" : "other");
    tally->function = function;
    tally->calls++;

    const bool fails = names(getenv("STANDIN_FAIL"), function) ||
                       (names(doomed.function, function) && tally->calls == doomed.calls);
    has_failed |= fails;
    ever_failed |= fails;
    return fails;
}

void standin_misuse(const char *function, const char *broken_rule)
{
    fprintf(stderr, "stand-in: misuse in %s, which requires %s\n", function, broken_rule);
    abort();
}

int64_t standin_setting(const char *variable, int64_t otherwise)
{
    const char *text = getenv(variable);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

void *standin_new(size_t bytes)
{
    void *object = calloc(1, bytes);
    STANDIN_REQUIRE(object && live_objects < MOST_OBJECTS);
    objects[live_objects++] = object;
    return object;
}

void standin_delete(void *object)
{
    int place = 0;
    while (place < live_objects && objects[place] != object)
        place++;
    STANDIN_REQUIRE(place < live_objects);
    objects[place] = objects[--live_objects];
    free(object);
}

int standin_live_objects(void)
{
    return live_objects;
}

__attribute__((destructor)) static void check_at_exit(void)
{
    STANDIN_REQUIRE(live_objects == 0 || ever_failed);
}
