/* Finding a device for each rank, with all ranks succeeding or failing together. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <skyfold/machine.h>

#include "gpu/driver.h"
#include "gpu/library.h"

/* The rest is for the libraries' own needs, such as kernel code and NCCL's buffers. */
#define USABLE_SHARE 0.85

/* In the order in which SKF_BACKEND_AUTO tries them. */
static const skf_gpu_driver *const drivers[] = {&skf_gpu_cuda, &skf_gpu_opencl, NULL};

static atomic_bool is_warm; /* the process has opened a device */

typedef struct request {
    bool wanted;
    const void *beside;
    skf_gpu_settings settings;
} request;

static skf_status agree(skf_team *team, skf_status status)
{
    const skf_status first = team ? skf_team_agree(team, status) : status;
    return first.code != SKF_OK ? first : status;
}

/* Sets `chosen` and the loads in this rank's candidates. */
static skf_status choose_in_node(skf_team *team, skf_gpu_candidates *mine)
{
    const skf_team_layout *layout = team ? skf_team_get_layout(team) : NULL;
    if (!layout || layout->ranks == 1) {
        skf_gpu_choose(mine, 1);
        return skf_ok();
    }
    skf_gpu_candidates *all = calloc(layout->ranks, sizeof *all);
    skf_status status =
        agree(team, all ? skf_ok() : skf_fail(SKF_ERROR_MEMORY, "out of memory for the list of GPUs"));
    if (status.code == SKF_OK)
        status = skf_team_gather(team, mine, sizeof *mine, all);
    if (status.code == SKF_OK) {
        for (int rank = 0, in_node = 0; rank < layout->ranks; rank++)
            if (layout->node_of[rank] == layout->node)
                all[in_node++] = all[rank];
        skf_gpu_choose(all, layout->node_ranks);
        *mine = all[layout->node_rank];
    }
    free(all);
    return status;
}

static skf_status start(skf_team *team, const request *asked, skf_gpu *gpu)
{
    skf_gpu_info *info = &gpu->info;
    skf_gpu_candidates candidates = {0};
    SKF_TRY(agree(team, gpu->driver->survey(asked->wanted, asked->beside, &gpu->self, &candidates)));
    SKF_TRY(choose_in_node(team, &candidates));
    info->board = candidates.devices[candidates.chosen].board;
    info->sharers = candidates.devices[candidates.chosen].load;
    info->largest_array = INT64_MAX;
    SKF_TRY(agree(team, gpu->driver->open(gpu->self, candidates.chosen, info)));
    is_warm = true;

    /* Between these two agreements every sharer has its context, and none has allocated. */
    int64_t free_bytes = 0;
    SKF_GPU_CALL(gpu, gpu->driver->free_memory(gpu->self, &free_bytes));
    const int64_t share = (int64_t)(USABLE_SHARE * (double)free_bytes / info->sharers);
    info->memory = share < asked->settings.memory ? share : asked->settings.memory;
    if (info->largest_array > info->memory)
        info->largest_array = info->memory;
    return agree(team, gpu->status);
}

static skf_status open_with(skf_team *team, const skf_gpu_driver *driver, const request *asked,
                            skf_gpu **result)
{
    skf_gpu *gpu = calloc(1, sizeof *gpu);
    skf_status status = agree(team, gpu ? skf_ok() : skf_fail(SKF_ERROR_MEMORY, "out of memory for a GPU"));
    if (status.code == SKF_OK) {
        gpu->driver = driver;
        gpu->root = gpu;
        gpu->info.backend = driver->backend;
        status = start(team, asked, gpu);
    }
    if (status.code == SKF_OK) {
        *result = gpu;
        return status;
    }
    if (gpu && gpu->self)
        driver->close(gpu->self);
    free(gpu);
    return status;
}

skf_status skf_gpu_read_settings(skf_gpu_settings *settings)
{
    *settings = (skf_gpu_settings){INT64_MAX, 0.6};
    const char *text = getenv("SKYFOLD_GPU_MEMORY");
    if (text && *text && (!skf_read_bytes(text, &settings->memory) || settings->memory < 1))
        return skf_fail(SKF_ERROR_ARGUMENT, "SKYFOLD_GPU_MEMORY is '%s'; it should be a size such as 8G",
                        text);
    if (!(text = getenv("SKYFOLD_GPU_START")) || !*text)
        return skf_ok();
    char *end;
    const long milliseconds = strtol(text, &end, 10);
    settings->start_seconds = 1e-3 * (double)milliseconds;
    if (end == text || milliseconds < 0 || (*end && strcmp(end, "ms") != 0))
        return skf_fail(SKF_ERROR_ARGUMENT, "SKYFOLD_GPU_START is '%s'; it should be a time such as 600ms",
                        text);
    return skf_ok();
}

skf_status skf_gpu_open_beside(skf_team *team, skf_backend backend, const void *memory, skf_gpu **gpu)
{
    *gpu = NULL;
    if (backend == SKF_BACKEND_CPU)
        return skf_ok();
    request asked = {backend != SKF_BACKEND_AUTO, .beside = memory};
    SKF_TRY(agree(team, skf_gpu_read_settings(&asked.settings)));
    for (const skf_gpu_driver *const *driver = drivers; *driver && !*gpu; driver++) {
        if (backend == (*driver)->backend)
            return open_with(team, *driver, &asked, gpu);
        if (backend == SKF_BACKEND_AUTO)
            open_with(team, *driver, &asked, gpu);
    }
    if (backend != SKF_BACKEND_AUTO)
        return skf_fail(SKF_ERROR_ARGUMENT, "there is no back end %d", (int)backend);
    return skf_ok();
}

skf_status skf_gpu_open(skf_team *team, skf_backend backend, skf_gpu **gpu)
{
    return skf_gpu_open_beside(team, backend, NULL, gpu);
}

/* Libraries stay loaded, and CUDA's context stays. That takes much device memory, so none is made on a guess.
 */
void skf_gpu_warm(skf_backend backend, bool is_alone_on_node)
{
    skf_gpu_candidates candidates = {0};
    for (const skf_gpu_driver *const *driver = drivers; *driver && candidates.count == 0; driver++) {
        void *self = NULL;
        if (backend != SKF_BACKEND_AUTO && backend != (*driver)->backend)
            continue;
        if ((*driver)->survey(backend != SKF_BACKEND_AUTO, NULL, &self, &candidates).code == SKF_OK &&
            (is_alone_on_node || candidates.count == 1)) {
            skf_gpu_choose(&candidates, 1);
            if ((*driver)->open(self, candidates.chosen, &(skf_gpu_info){0}).code == SKF_OK)
                is_warm = true;
        }
        if (self)
            (*driver)->close(self);
    }
}

bool skf_gpu_is_warm(void)
{
    return is_warm;
}

skf_gpu *skf_gpu_branch(skf_gpu *root)
{
    skf_gpu *branch = malloc(sizeof *branch);
    if (branch)
        *branch = (skf_gpu){root->driver, root->self, root->info, skf_ok(), .root = root};
    return branch;
}

void skf_gpu_close(skf_gpu *gpu)
{
    if (!gpu)
        return;
    skf_gpu_free_all(gpu);
    if (gpu->root == gpu)
        gpu->driver->close(gpu->self);
    free(gpu);
}
