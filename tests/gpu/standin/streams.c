/* Streams and events, which do as little as they may, as late as they may. */
#include <stdalign.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "standin.h"

#define PATIENCE_SECONDS 120

/* The first `steps` steps of a stream. */
typedef struct mark {
    CUstream stream;
    int64_t steps;
} mark;

typedef struct step {
    struct step *next;
    mark awaited; /* if `run` is NULL */
    bool (*run)(void *arguments);
    alignas(max_align_t) char arguments[];
} step;

struct CUstream_st {
    int device;
    int64_t queued, done;
    step *first, *last;
    bool asked;
};

struct CUevent_st {
    int device;
    mark recorded;
};

static int64_t pending;
static struct CUstream_st legacy; /* which only other libraries use */

bool standin_is_idle(void)
{
    return pending == legacy.queued - legacy.done;
}

/* Other streams go first, as far as they are waited for. That exposes a copy into a buffer still in use. */
static bool advance(mark goal)
{
    CUstream stream = goal.stream;
    if (!stream)
        return true;
    for (int64_t ahead = stream->done; ahead < goal.steps; ahead++) {
        const step *later = stream->first;
        for (int64_t i = stream->done; i < ahead; i++)
            later = later->next;
        if (!later->run && !advance(later->awaited))
            return false;
    }
    while (stream->done < goal.steps) {
        step *next = stream->first;
        if (next->run && !next->run(next->arguments))
            return false;
        stream->first = next->next;
        stream->done++;
        pending--;
        free(next);
    }
    return true;
}

/* A wait that fails has still waited, as when it reports a fault in the work. */
static CUresult finish(const char *function, mark goal)
{
    for (const time_t start = time(NULL); !advance(goal); usleep(200))
        STANDIN_REQUIRE(time(NULL) - start < PATIENCE_SECONDS);
    return standin_fails(function) ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

static CUstream resolve(CUstream stream)
{
    legacy.device = standin_device();
    return stream == CU_STREAM_LEGACY ? &legacy : stream;
}

static mark end_of(CUstream stream)
{
    stream = resolve(stream);
    STANDIN_REQUIRE(stream && stream->device == standin_device());
    return (mark){stream, stream->queued};
}

static step *append(CUstream stream, size_t bytes)
{
    step *added = calloc(1, sizeof *added + bytes);
    STANDIN_REQUIRE(added && end_of(stream).stream);
    *(stream->first ? &stream->last->next : &stream->first) = added;
    stream->last = added;
    stream->queued++;
    stream->asked = false;
    pending++;
    return added;
}

void standin_queue(CUstream stream, bool (*run)(void *arguments), const void *arguments, size_t bytes)
{
    step *added = append(resolve(stream), bytes);
    added->run = run;
    memcpy(added->arguments, arguments, bytes);
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    STANDIN_REQUIRE(Flags == CU_STREAM_NON_BLOCKING);
    STANDIN_MAY_FAIL(CUDA_ERROR_OUT_OF_MEMORY);
    *phStream = standin_new(sizeof **phStream);
    (*phStream)->device = standin_device();
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    STANDIN_REQUIRE(end_of(hStream).steps == hStream->done);
    standin_delete(hStream);
    return standin_fails(__func__) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    return finish(__func__, end_of(hStream));
}

CUresult cuStreamQuery(CUstream hStream)
{
    const mark end = end_of(hStream);
    STANDIN_MAY_FAIL(CUDA_ERROR_ILLEGAL_ADDRESS);
    const bool ready = hStream->asked ? advance(end) : hStream->done == end.steps;
    hStream->asked = true;
    return ready ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    STANDIN_REQUIRE(hEvent && Flags == CU_EVENT_WAIT_DEFAULT);
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    append(hStream, 0)->awaited = hEvent->recorded;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    STANDIN_REQUIRE(Flags == CU_EVENT_DISABLE_TIMING);
    STANDIN_MAY_FAIL(CUDA_ERROR_OUT_OF_MEMORY);
    *phEvent = standin_new(sizeof **phEvent);
    (*phEvent)->device = standin_device();
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    STANDIN_REQUIRE(hEvent && hEvent->device == standin_device());
    standin_delete(hEvent);
    return standin_fails(__func__) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    STANDIN_REQUIRE(hEvent && hEvent->device == standin_device());
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    hEvent->recorded = end_of(hStream);
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    STANDIN_REQUIRE(hEvent);
    return finish(__func__, hEvent->recorded);
}
