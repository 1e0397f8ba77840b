#include "zeros.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    BLOCK = 64,
    LEAST_GAIN_DIVISOR = 16,
};

static size_t bitmap_bytes(size_t blocks)
{
    return (blocks + 63) / 64 * sizeof(uint64_t);
}

static bool holds_something(const char *block)
{
    uint64_t words[BLOCK / sizeof(uint64_t)], any = 0;
    memcpy(words, block, BLOCK);
    for (size_t at = 0; at < BLOCK / sizeof(uint64_t); at++)
        any |= words[at];
    return any != 0;
}

static bool is_kept(const uint64_t *bitmap, size_t block)
{
    return bitmap[block / 64] >> block % 64 & 1;
}

size_t skf_zeros_pack(const void *data, size_t bytes, void *packed)
{
    const char *from = data;
    const size_t blocks = bytes / BLOCK, tail = bytes % BLOCK;
    uint64_t *bitmap = packed;
    size_t size = bitmap_bytes(blocks) + tail;
    for (size_t first = 0; first < blocks; first += 64) {
        uint64_t word = 0;
        for (size_t bit = 0; bit < 64 && first + bit < blocks; bit++)
            word |= (uint64_t)holds_something(from + (first + bit) * BLOCK) << bit;
        bitmap[first / 64] = word;
        size += (size_t)__builtin_popcountll(word) * BLOCK;
    }
    if (size >= bytes - bytes / LEAST_GAIN_DIVISOR)
        return 0;

    char *to = (char *)packed + bitmap_bytes(blocks);
    for (size_t block = 0; block < blocks; block++) {
        if (is_kept(bitmap, block)) {
            memcpy(to, from + block * BLOCK, BLOCK);
            to += BLOCK;
        }
    }
    memcpy(to, from + blocks * BLOCK, tail);
    return size;
}

void skf_zeros_unpack(const void *packed, size_t bytes, void *data)
{
    const size_t blocks = bytes / BLOCK;
    const char *from = (const char *)packed + bitmap_bytes(blocks);
    char *to = data;
    for (size_t block = 0; block < blocks; block++, to += BLOCK) {
        if (is_kept(packed, block)) {
            memcpy(to, from, BLOCK);
            from += BLOCK;
        } else {
            memset(to, 0, BLOCK);
        }
    }
    memcpy(to, from, bytes % BLOCK);
}
