/* How every Skyfold function reports failure. This header needs no library. */
#ifndef SKYFOLD_STATUS_H
#define SKYFOLD_STATUS_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#ifdef __cplusplus
#define SKF_API extern "C" __attribute__((visibility("default")))
#else
#define SKF_API extern __attribute__((visibility("default")))
#endif

typedef enum skf_code {
    SKF_OK = 0,
    SKF_ERROR_ARGUMENT,    /* the caller asked for something meaningless */
    SKF_ERROR_INPUT,       /* an input is missing, damaged, or holds nothing usable */
    SKF_ERROR_OUTPUT,      /* an output cannot be written */
    SKF_ERROR_MEMORY,      /* too little private, shared or device memory */
    SKF_ERROR_UNAVAILABLE, /* this build or this machine lacks what was asked for */
    SKF_ERROR_SYSTEM,      /* the system, MPI or a device failed */
    SKF_ERROR_INTERRUPTED, /* the caller asked for the work to stop */
} skf_code;

/* Returned by value, so that there is no error state to share between threads, and nothing to free. */
typedef struct skf_status {
    skf_code code;
    char message[508]; /* one line that names the cause; empty for SKF_OK */
} skf_status;

static inline skf_status skf_ok(void)
{
    skf_status status;
    status.code = SKF_OK;
    status.message[0] = '\0';
    return status;
}

__attribute__((format(printf, 1, 2))) static inline skf_status skf_status_printf(const char *format, ...)
{
    skf_status status;
    va_list arguments;
    va_start(arguments, format);
    status.code = SKF_ERROR_SYSTEM;
    vsnprintf(status.message, sizeof status.message, format, arguments);
    va_end(arguments);
    return status;
}

static inline skf_status skf_status_with_code(skf_code code, skf_status status)
{
    status.code = code;
    return status;
}

/* A failure with a printf-style message. It is two calls because static analysers do not follow a
 * variadic function, and would take its result for a possible success. */
#define skf_fail(code, ...) skf_status_with_code(code, skf_status_printf(__VA_ARGS__))

/* Returns from the calling function if `call` fails. */
#define SKF_TRY(call)                                                                                        \
    do {                                                                                                     \
        const skf_status skf_tried = (call);                                                                 \
        if (skf_tried.code != SKF_OK)                                                                        \
            return skf_tried;                                                                                \
    } while (0)

#endif
