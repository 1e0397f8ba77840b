/* Leaves runs of zero bytes out of a message: a bitmap of its 64-byte blocks, then those that hold something.
 */
#ifndef NUMA_ZEROS_H
#define NUMA_ZEROS_H

#include <stddef.h>

/* `packed` has room for `bytes`, and is aligned as malloc() does. Returns the packed size, which is below
 * `bytes`, or 0 where packing would gain too little. */
size_t skf_zeros_pack(const void *data, size_t bytes, void *packed);

/* `bytes` is the size before packing. */
void skf_zeros_unpack(const void *packed, size_t bytes, void *data);

#endif
