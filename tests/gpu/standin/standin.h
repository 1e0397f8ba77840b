/* Stand-ins for the CUDA driver, cuFFT and NCCL. They check how we use those libraries; they are no GPU.
 *
 * - A device address is not host memory: touching one crashes. New memory holds NaN.
 * - Queued work runs only when it is waited for, so a missing wait or event gives a wrong result.
 * - Kernels are the real source, compiled for the host.
 * - A misuse that the vendor's documents forbid aborts with a message, and so does a leak at exit.
 *
 * STANDIN_GPUS is the number of devices (1), of which STANDIN_SLICES (1) are MIG slices of one GPU. Each
 * claims STANDIN_UNITS multiprocessors (132). STANDIN_BYTES is where allocations start to fail, although more
 * was said to be free. STANDIN_FAIL names a function that always fails. STANDIN_TRACE prints each one's first
 * call. */
#ifndef TESTS_STANDIN_H
#define TESTS_STANDIN_H

#include <stdbool.h>
#include <stdint.h>

#include <cuda.h>

/* --- For tests */

typedef struct standin_tally {
    const char *function;
    int calls;
} standin_tally;

/* Makes call number `call`, from 1, of `function` fail, or none if that is NULL. Starts all tallies anew. */
void standin_fail(const char *function, int call);

/* Whether that call has come. */
bool standin_has_failed(void);

/* The functions called since then. The list ends with a NULL name. */
const standin_tally *standin_tallies(void);

/* Arrays, streams, events, modules, plans, communicators and pushed contexts that have not been given back.
 */
int standin_live_objects(void);

/* All bytes that have been copied to or from the host. */
int64_t standin_bus_bytes(void);

/* --- Between the stand-ins */

/* Counts a call, and says whether it is to fail. `function` must be a literal. */
bool standin_fails(const char *function);

#define STANDIN_MAY_FAIL(error)                                                                              \
    do {                                                                                                     \
        if (standin_fails(__func__))                                                                         \
            return error;                                                                                    \
    } while (0)

_Noreturn void standin_misuse(const char *function, const char *broken_rule);

#define STANDIN_REQUIRE(condition) ((condition) ? (void)0 : standin_misuse(__func__, #condition))

int64_t standin_setting(const char *variable, int64_t otherwise);

/* Zeroed memory that counts as a live object. */
void *standin_new(size_t bytes);
void standin_delete(void *object);

/* The current context's device. There must be one. */
int standin_device(void);

bool standin_is_device_address(CUdeviceptr address);

/* The host memory behind part of an array of the current device. */
void *standin_memory(CUdeviceptr address, size_t bytes);

/* Queues a copy of `arguments` for `run`, which returns false if it must be tried again later. */
void standin_queue(CUstream stream, bool (*run)(void *arguments), const void *arguments, size_t bytes);

bool standin_is_idle(void);

#endif
