#include "backing.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Newer than the headers of some systems whose kernels have them. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* Maps `file`, or private memory for -1, at an address that can take huge pages. */
static bool map_aligned(skf_mapping *mapping, int file)
{
    const size_t spare = mapping->bytes < SKF_HUGE_PAGE ? 0 : SKF_HUGE_PAGE;
    char *room = mmap(NULL, mapping->bytes + spare, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return false;
    const size_t before = spare ? -(uintptr_t)room % SKF_HUGE_PAGE : 0;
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

static void unmap_pages(skf_mapping *mapping)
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

static skf_status map_private(skf_team *team, skf_mapping *mapping)
{
    (void)team;
    if (!map_aligned(mapping, -1))
        return skf_fail(SKF_ERROR_MEMORY, "cannot allocate %.1f MiB: %s", skf_mib(mapping->bytes),
                        strerror(errno));
    return skf_ok();
}

static bool commit_private(char *pages, size_t bytes)
{
    (void)pages;
    (void)bytes;
    return true;
}

const skf_backing skf_backing_private = {map_private, commit_private, unmap_pages};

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

static skf_status map_mpi(skf_team *team, skf_mapping *mapping)
{
    const size_t page = sysconf(_SC_PAGESIZE);
    SKF_TRY(skf_agree_in(team, team->node_comm, check_dev_shm(mapping->bytes)));

    MPI_Aint size = team->layout.node_rank == 0 ? (MPI_Aint)(mapping->bytes + page) : 0;
    int unit = 1;
    char *base = NULL;
    const int error =
        MPI_Win_allocate_shared(size, unit, MPI_INFO_NULL, team->node_comm, &base, &mapping->handle);
    SKF_TRY(skf_agree_in(team, team->node_comm, skf_from_mpi(error, "MPI_Win_allocate_shared")));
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

static void unmap_mpi(skf_mapping *mapping)
{
    MPI_Win_free(&mapping->handle);
}

const skf_backing skf_backing_mpi = {map_mpi, commit_mpi, unmap_mpi};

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

static skf_status map_file(skf_team *team, skf_mapping *mapping)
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
    for (size_t at = -(uintptr_t)pages % SKF_HUGE_PAGE; at + SKF_HUGE_PAGE <= bytes; at += SKF_HUGE_PAGE)
        if (!populate(pages + at, 1) || madvise(pages + at, SKF_HUGE_PAGE, MADV_COLLAPSE) != 0)
            if (errno != EAGAIN)
                break;
    return populate(pages, bytes);
}

const skf_backing skf_backing_file = {map_file, commit_file, unmap_pages};
