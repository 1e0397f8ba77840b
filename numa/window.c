/* The shared windows of a node: three kinds of memory behind them, and allocation. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "state.h"

/* Newer than the headers of some systems whose kernels have them. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define HUGE_PAGE ((size_t)2 << 20)
#define MOST_BYTES ((size_t)1 << 47)    /* the address space */
#define LEAST_HUGE_PART (2 * HUGE_PAGE) /* below it, rounding to huge pages would waste too much */

typedef struct window_mapping {
    char *base; /* page-aligned */
    size_t bytes;
    MPI_Win handle;
} window_mapping;

/* A way to get memory that the ranks of a node all map. */
typedef struct window_backing {
    /* Collective in the node, whose ranks all get the same status. Maps `mapping->bytes`. */
    skf_status (*map)(skf_team *team, window_mapping *mapping);

    /* Makes zeroed pages exist, or returns false where touching them would raise SIGBUS. May be NULL. */
    bool (*commit)(char *pages, size_t bytes);

    /* Collective in the node. */
    void (*unmap)(window_mapping *mapping);

    const char *name;
} window_backing;

/* Maps `file`, or private memory for -1, at an address that can take huge pages. */
static bool map_aligned(window_mapping *mapping, int file)
{
    const size_t spare = mapping->bytes < HUGE_PAGE ? 0 : HUGE_PAGE;
    char *room = mmap(NULL, mapping->bytes + spare, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return false;
    const size_t before = spare ? -(uintptr_t)room % HUGE_PAGE : 0;
    const int kind = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    char *base = mmap(room + before, mapping->bytes, PROT_READ | PROT_WRITE, MAP_FIXED | kind, file, 0);
    if (base == MAP_FAILED) {
        munmap(room, mapping->bytes + spare);
        return false;
    }
    if (before > 0)
        munmap(room, before);
    if (spare > before)
        munmap(base + mapping->bytes, spare - before);
    madvise(base, mapping->bytes, MADV_HUGEPAGE);
    mapping->base = base;
    return true;
}

static void unmap_pages(window_mapping *mapping)
{
    munmap(mapping->base, mapping->bytes);
}

/* Kernels before 5.14 do not know the advice, and there the checks for room have to do. */
static bool populate(char *pages, size_t bytes)
{
    if (madvise(pages, bytes, MADV_POPULATE_WRITE) == 0)
        return true;
    if (errno != EINVAL)
        return false;
    memset(pages, 0, bytes);
    return true;
}

static skf_status map_private(skf_team *team, window_mapping *mapping)
{
    (void)team;
    if (!map_aligned(mapping, -1))
        return skf_fail(SKF_ERROR_MEMORY, "cannot allocate %.1f MiB: %s", skf_mib(mapping->bytes),
                        strerror(errno));
    return skf_ok();
}

/* For a node of one rank. Its pages come when they are first touched. */
static const window_backing private_backing = {map_private, NULL, unmap_pages, "private memory"};

/* MPI's own segments in /dev/shm are sparse, and taking their room would give it a SIGBUS later. */
static skf_status check_dev_shm(size_t bytes)
{
    struct statvfs system;
    if (statvfs("/dev/shm", &system) != 0 || system.f_blocks == 0)
        return skf_ok();
    const size_t room = system.f_bavail * system.f_frsize;
    if (bytes > room - room / 4)
        return skf_fail(SKF_ERROR_MEMORY,
                        "/dev/shm has %.1f MiB free, too little for %.1f MiB of shared memory and MPI's own; "
                        "enlarge it (in Docker, with --shm-size)",
                        skf_mib(room), skf_mib(bytes));
    return skf_ok();
}

/* Not all of Open MPI's one-sided components have shared windows, and by default the failure aborts. */
static skf_status allocate_shared(skf_team *team, MPI_Aint size, char **base, MPI_Win *window)
{
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(team->node_comm, &handler);
    MPI_Comm_set_errhandler(team->node_comm, MPI_ERRORS_RETURN);
    const int error = MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, team->node_comm, base, window);
    MPI_Comm_set_errhandler(team->node_comm, handler);
    MPI_Errhandler_free(&handler);
    return error == MPI_SUCCESS
               ? skf_ok()
               : skf_fail(SKF_ERROR_MEMORY,
                          "MPI gives no shared window; with Open MPI, OMPI_MCA_osc must allow sm");
}

static skf_status map_mpi(skf_team *team, window_mapping *mapping)
{
    const size_t page = sysconf(_SC_PAGESIZE);
    SKF_TRY(skf_agree_in(team, team->node_comm, check_dev_shm(mapping->bytes)));

    MPI_Aint size = team->layout.node_rank == 0 ? (MPI_Aint)(mapping->bytes + page) : 0;
    int unit;
    char *base = NULL;
    SKF_TRY(skf_agree_in(team, team->node_comm, allocate_shared(team, size, &base, &mapping->handle)));
    MPI_Win_shared_query(mapping->handle, 0, &size, &unit, &base);
    mapping->base = base + -(uintptr_t)base % page;
    return skf_ok();
}

static bool commit_mpi(char *pages, size_t bytes)
{
    if (!populate(pages, bytes))
        return false;
    memset(pages, 0, bytes); /* MPI does not promise it */
    return true;
}

static void unmap_mpi(window_mapping *mapping)
{
    MPI_Win_free(&mapping->handle);
}

/* MPI_Win_allocate_shared(), which is a file in /dev/shm. */
static const window_backing mpi_backing = {map_mpi, commit_mpi, unmap_mpi, "an MPI window"};

/* How the node's first rank tells the others of its file. */
typedef struct file_offer {
    char path[64];
    dev_t device;
    ino_t inode;
} file_offer;

static int create_file(size_t bytes, file_offer *offer)
{
    const int file = memfd_create("skyfold", MFD_CLOEXEC);
    struct stat facts;
    if (file >= 0 && ftruncate(file, (off_t)bytes) == 0 && fstat(file, &facts) == 0) {
        snprintf(offer->path, sizeof offer->path, "/proc/%d/fd/%d", (int)getpid(), file);
        offer->device = facts.st_dev;
        offer->inode = facts.st_ino;
    }
    return file;
}

/* In another PID namespace the path names some other file, or none. */
static int open_file(const file_offer *offer)
{
    struct stat facts;
    if (stat(offer->path, &facts) != 0 || facts.st_dev != offer->device || facts.st_ino != offer->inode)
        return -1;
    return open(offer->path, O_RDWR | O_CLOEXEC);
}

static skf_status map_file(skf_team *team, window_mapping *mapping)
{
    file_offer offer = {0};
    const int created = team->layout.node_rank == 0 ? create_file(mapping->bytes, &offer) : -1;
    skf_status status = skf_broadcast_in(team, team->node_comm, &offer, sizeof offer, 0);
    const int file = status.code == SKF_OK ? open_file(&offer) : -1;
    const bool mapped = file >= 0 && map_aligned(mapping, file);
    if (!mapped)
        status = skf_fail(SKF_ERROR_MEMORY, "cannot map %.1f MiB of shared memory", skf_mib(mapping->bytes));
    status = skf_agree_in(team, team->node_comm, status);
    if (mapped && status.code != SKF_OK)
        unmap_pages(mapping);
    if (file >= 0)
        close(file);
    if (created >= 0)
        close(created);
    return status;
}

/* Most systems fault shared memory in by small pages. Since Linux 6.1 one small page can be collapsed into
 * the huge page around it, which costs far less than the 511 other faults, in every rank that maps it. */
static bool commit_file(char *pages, size_t bytes)
{
    for (size_t at = -(uintptr_t)pages % HUGE_PAGE; at + HUGE_PAGE <= bytes; at += HUGE_PAGE)
        if (!populate(pages + at, 1) || madvise(pages + at, HUGE_PAGE, MADV_COLLAPSE) != 0)
            if (errno != EAGAIN)
                break;
    return populate(pages, bytes);
}

/* A file with no name, which the size of /dev/shm does not limit, which can have huge pages, and which a rank
 * unmaps without waiting for the others. Ranks in separate containers cannot share one. */
static const window_backing file_backing = {map_file, commit_file, unmap_pages, "a memory file"};

typedef struct allocation {
    skf_window window; /* first, so that the team's list of windows is the list of these */
    const window_backing *backing;
    window_mapping mapping;
    void *given;
} allocation;

/* In bytes: the whole window, and the part that this rank commits. */
typedef struct division {
    size_t total, begin, end;
    bool huge;
} division;

static size_t granules(size_t bytes, size_t granule)
{
    return bytes == 0 ? 1 : (bytes + granule - 1) / granule;
}

/* The node's ranks all get the same status. */
static skf_status divide(skf_team *team, size_t bytes, bool common, division *parts)
{
    const int ranks = team->layout.node_ranks, me = team->layout.node_rank;
    SKF_TRY(skf_gather_in_node(team, (int64_t)(bytes < MOST_BYTES ? bytes : MOST_BYTES)));
    const int64_t *asked = team->gathered;
    size_t wanted = 0;
    for (int rank = 0; rank < ranks; rank++) {
        if (common && asked[rank] != asked[0])
            return skf_fail(SKF_ERROR_ARGUMENT,
                            "the ranks of a node ask for common arrays of %lld and %lld bytes",
                            (long long)asked[0], (long long)asked[rank]);
        wanted = (common ? 0 : wanted) + asked[rank];
        if (wanted >= MOST_BYTES)
            return skf_fail(SKF_ERROR_MEMORY, "cannot allocate 128 TiB or more on one node");
    }

    *parts = (division){.huge = wanted / ranks >= LEAST_HUGE_PART};
    const size_t granule = parts->huge ? HUGE_PAGE : (size_t)sysconf(_SC_PAGESIZE);
    const size_t all = granules(wanted, granule);
    for (int rank = 0; rank < ranks; rank++) {
        const size_t count =
            common ? all * (rank + 1) / ranks - all * rank / ranks : granules(asked[rank], granule);
        if (rank == me) {
            parts->begin = parts->total;
            parts->end = parts->total + count * granule;
        }
        parts->total += count * granule;
    }
    return skf_ok();
}

/* Beyond the first limit the kernel kills a process, and beyond the second it sends SIGXFSZ. */
static skf_status check_room(size_t bytes)
{
    const int64_t available = skf_memory_available();
    if ((int64_t)bytes > available)
        return skf_fail(SKF_ERROR_MEMORY,
                        "a node needs %.1f MiB of shared memory, but has only %.1f MiB free", skf_mib(bytes),
                        skf_mib(available));
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes + bytes / 16 > limit.rlim_cur)
        return skf_fail(SKF_ERROR_MEMORY,
                        "%.1f MiB of shared memory is over the limit on file size (ulimit -f)",
                        skf_mib(bytes));
    return skf_ok();
}

static skf_status try_backing(skf_team *team, const window_backing *backing, const division *parts,
                              allocation *made)
{
    window_mapping mapping = {.bytes = parts->total};
    SKF_TRY(backing->map(team, &mapping));
    char *part = mapping.base + parts->begin;
    skf_placement_bind_pages(team->placement, part, parts->end - parts->begin);
    skf_status status = skf_ok();
    if (backing->commit && !backing->commit(part, parts->end - parts->begin))
        status = skf_fail(SKF_ERROR_MEMORY, "the system ran out while committing %.1f MiB of shared memory",
                          skf_mib(parts->total));
    status = skf_agree_in(team, team->node_comm, status);
    if (status.code == SKF_OK)
        *made = (allocation){.backing = backing, .mapping = mapping};
    else
        backing->unmap(&mapping);
    return status;
}

/* The node's ranks all get the same status. MPI's is the failure to report, as a user can act on it. */
static skf_status map_window(skf_team *team, const division *parts, allocation *made)
{
    if (team->layout.node_ranks == 1)
        return try_backing(team, &private_backing, parts, made);
    SKF_TRY(skf_agree_in(team, team->node_comm, check_room(parts->total)));
    /* MPI spins while it makes a window, which on an oversubscribed node takes tenths of a second. */
    const bool file_first = parts->huge || team->oversubscribed || team->leaves_alone;
    if (file_first) {
        const skf_status status = try_backing(team, &file_backing, parts, made);
        if (status.code == SKF_OK || team->leaves_alone)
            return status;
    }
    const skf_status status = try_backing(team, &mpi_backing, parts, made);
    if (status.code != SKF_OK && !file_first && try_backing(team, &file_backing, parts, made).code == SKF_OK)
        return skf_ok();
    return status;
}

static skf_status allocate(skf_team *team, size_t bytes, bool common, void **memory)
{
    *memory = NULL;
    skf_finish_reduction(team);
    division parts = {0};
    allocation made = {0};
    skf_status status = divide(team, bytes, common, &parts);
    if (status.code == SKF_OK)
        status = map_window(team, &parts, &made);
    allocation *kept = malloc(sizeof *kept);
    if (status.code == SKF_OK && !kept)
        status = skf_fail(SKF_ERROR_MEMORY, "no memory to keep track of a shared window");

    status = skf_team_agree(team, status);
    if (status.code != SKF_OK || !kept) {
        if (made.backing)
            made.backing->unmap(&made.mapping);
        free(kept);
        return status;
    }
    *kept = made;
    kept->window = (skf_window){team->windows, ++team->windows_made, made.mapping.base, parts.total};
    kept->given = *memory = made.mapping.base + (common ? 0 : parts.begin);
    team->windows = &kept->window;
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

static void release(skf_window **link)
{
    allocation *gone = (allocation *)*link;
    *link = gone->window.next;
    gone->backing->unmap(&gone->mapping);
    free(gone);
}

void skf_team_free(skf_team *team, void *memory)
{
    if (!memory)
        return;
    /* The barrier waits asleep, where MPI_Win_free() would spin. */
    skf_team_node_barrier(team);
    skf_window **link = &team->windows;
    while (*link && ((allocation *)*link)->given != memory)
        link = &(*link)->next;
    if (*link)
        release(link);
}

const char *skf_window_kind(const skf_window *window)
{
    return ((const allocation *)window)->backing->name;
}

void skf_window_free_all(skf_team *team)
{
    while (team->windows)
        release(&team->windows);
}
