/* What the libFuzzer targets share. tests/fuzz/run builds and runs them. */
#ifndef SKF_TESTS_FUZZ_H
#define SKF_TESTS_FUZZ_H

#include <stdint.h>
#include <stdlib.h>

#include <skyfold/status.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds)
{
    if (!holds)
        abort();
}

/* True for success. A failure must have a message. */
static inline bool succeeded(skf_status status)
{
    require((status.code == SKF_OK) == (status.message[0] == '\0'));
    return status.code == SKF_OK;
}

/* Writes a file in the current folder. */
void put_file(const char *name, const void *data, size_t size);

/* Describes and reads an input, and checks what the readers promise. `variant` picks the selection. */
void read_input(const char *path, size_t variant);

#endif
