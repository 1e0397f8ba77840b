#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    put_file("input.uvfits", data, size);
    read_input("input.uvfits", size);
    return 0;
}
