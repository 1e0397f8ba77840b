#include "window.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct skf_window {
    skf_window *next;
    char *base, *mine;
    size_t bytes;
    MPI_Win handle;
};

static void release(skf_window *window)
{
    if (window->handle != MPI_WIN_NULL)
        MPI_Win_free(&window->handle);
    else if (window->base)
        munmap(window->base, window->bytes);
    free(window);
}

static skf_status allocate(skf_team *team, size_t bytes, bool common, void **memory)
{
    const skf_team_layout *layout = &team->layout;
    const size_t page = sysconf(_SC_PAGESIZE);
    const bool alone = layout->node_ranks == 1;
    uint64_t part = ((common ? bytes / layout->node_ranks : bytes) / page + 1) * page, end = part,
             total = part;
    struct statvfs shm;
    skf_window *window = calloc(1, sizeof *window);
    skf_status status = window ? skf_ok() : skf_fail(SKF_ERROR_MEMORY, "no memory for a window");
    *memory = NULL;
    if (!alone) {
        MPI_Scan(&part, &end, 1, MPI_UINT64_T, MPI_SUM, team->node_comm);
        MPI_Allreduce(&part, &total, 1, MPI_UINT64_T, MPI_SUM, team->node_comm);
        if (statvfs("/dev/shm", &shm) == 0 && total + total / 16 > shm.f_bavail * shm.f_frsize)
            status = skf_fail(SKF_ERROR_MEMORY, "/dev/shm has no room for %zu MiB", (size_t)(total >> 20));
    }
    status = skf_team_agree(team, status);
    if (status.code != SKF_OK || !window) {
        free(window);
        return status;
    }
    *window = (skf_window){.next = team->windows, .bytes = total, .handle = MPI_WIN_NULL};
    if (alone) {
        void *base = mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (base == MAP_FAILED) {
            status = skf_fail(SKF_ERROR_MEMORY, "cannot allocate %zu MiB", (size_t)(total >> 20));
        } else {
            madvise(base, total, MADV_HUGEPAGE);
            window->base = base;
        }
    } else {
        MPI_Aint size = 0;
        int unit = 0;
        MPI_Win_allocate_shared(layout->node_rank ? 0 : total + page, 1, MPI_INFO_NULL, team->node_comm,
                                &window->base, &window->handle);
        MPI_Win_shared_query(window->handle, 0, &size, &unit, &window->base);
        window->base += -(uintptr_t)window->base % page;
        skf_placement_bind_pages(team->placement, window->base + end - part, part);
        if (madvise(window->base + end - part, part, MADV_POPULATE_WRITE) != 0 && errno != EINVAL)
            status = skf_fail(SKF_ERROR_MEMORY, "/dev/shm has no room for %zu MiB", (size_t)(total >> 20));
    }
    status = skf_team_agree(team, status);
    if (status.code != SKF_OK) {
        release(window);
        return status;
    }
    *memory = window->mine = window->base + (common ? 0 : end - part);
    team->windows = window;
    return status;
}

skf_status skf_team_alloc(skf_team *team, size_t bytes, void **memory)
{
    return allocate(team, bytes, false, memory);
}

skf_status skf_team_alloc_common(skf_team *team, size_t bytes, void **memory)
{
    return allocate(team, bytes, true, memory);
}

void skf_team_free(skf_team *team, void *memory)
{
    for (skf_window **link = &team->windows; memory && *link; link = &(*link)->next) {
        skf_window *window = *link;
        if (window->mine == memory) {
            *link = window->next;
            release(window);
            return;
        }
    }
}

void skf_window_free_all(skf_team *team)
{
    while (team->windows)
        skf_team_free(team, team->windows->mine);
}
