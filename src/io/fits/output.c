#include "io/fits/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include <skyfold/machine.h>

#include "runtime/numbers.h"

static const int endings[] = {SIGHUP, SIGINT, SIGTERM};

static skf_status cannot_write(const char *path, int error)
{
    return skf_fail(SKF_ERROR_OUTPUT, "cannot write %.400s: %s", path, strerror(error));
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

void skf_hold_endings(sigset_t *earlier_mask)
{
    sigset_t held;
    sigemptyset(&held);
    for (int i = 0; i < SKF_COUNT_OF(endings); i++)
        sigaddset(&held, endings[i]);
    pthread_sigmask(SIG_BLOCK, &held, earlier_mask);
}

/* Picks a hidden name beside the target, and holds signals back for as long as it is in use. */
static void name_temporary(skf_output *output)
{
    skf_hold_endings(&output->earlier_mask);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(output->temporary, sizeof output->temporary, "%.*s.skyfold-%d-%ld.part",
             folder_length(output->target), output->target, (int)gettid(), now.tv_nsec);
}

/* Leaves the target empty for what must not be replaced: a device, a pipe, or a name for an open file. */
static skf_status find_target(const char *path, skf_output *output)
{
    *output = (skf_output){.descriptor = -1, .path = path};
    struct stat about;
    if (stat(path, &about) != 0) {
        if (errno != ENOENT)
            return cannot_write(path, errno);
        snprintf(output->target, sizeof output->target, "%s", path);
        return skf_ok();
    }
    if (S_ISDIR(about.st_mode))
        return cannot_write(path, EISDIR);
    const bool is_stream = strncmp(path, "/dev/std", 8) == 0 || strncmp(path, "/dev/fd/", 8) == 0;
    if (S_ISREG(about.st_mode) && !is_stream && !realpath(path, output->target))
        return cannot_write(path, errno);
    return skf_ok();
}

skf_status skf_output_open(const char *path, skf_output *output)
{
    SKF_TRY(find_target(path, output));
    if (!output->target[0]) {
        output->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
        return output->descriptor < 0 ? cannot_write(path, errno) : skf_ok();
    }
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(output->target), output->target);
    if (access("/proc/self/fd", X_OK) == 0) /* the only way to name the file later */
        output->descriptor = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    if (output->descriptor >= 0)
        return skf_ok();

    name_temporary(output);
    output->descriptor = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (output->descriptor >= 0)
        return skf_ok();
    const int error = errno;
    pthread_sigmask(SIG_SETMASK, &output->earlier_mask, NULL);
    return cannot_write(path, error);
}

skf_status skf_output_append(skf_output *output, const void *data, size_t bytes)
{
    if (output->is_joined)
        SKF_TRY(skf_output_heed_signals(output));
    for (size_t done = 0; done < bytes;) {
        const ssize_t written = write(output->descriptor, (const char *)data + done, bytes - done);
        if (written < 0 && errno != EINTR)
            return cannot_write(output->path, errno);
        done += written > 0 ? (size_t)written : 0;
    }
    return skf_ok();
}

skf_status skf_output_heed_signals(const skf_output *output)
{
    sigset_t waiting;
    sigpending(&waiting);
    for (int i = 0; (output->temporary[0] || output->is_joined) && i < SKF_COUNT_OF(endings); i++)
        if (sigismember(&waiting, endings[i]) && !sigismember(&output->earlier_mask, endings[i]))
            return cannot_write(output->path, EINTR);
    return skf_ok();
}

static skf_status link_temporary(skf_output *output)
{
    if (!output->target[0] || output->temporary[0])
        return skf_ok();
    char handle[32];
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", output->descriptor);
    name_temporary(output);
    const bool is_linked = linkat(AT_FDCWD, handle, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) == 0;
    return is_linked ? skf_ok() : cannot_write(output->path, errno);
}

skf_status skf_output_share(skf_output *output, skf_output_place *place)
{
    if (!output->target[0])
        return skf_fail(SKF_ERROR_OUTPUT, "several nodes cannot write %.400s, which is not a file",
                        output->path);
    SKF_TRY(link_temporary(output));
    snprintf(place->path, sizeof place->path, "%s", output->path);
    memcpy(place->temporary, output->temporary, sizeof place->temporary);
    place->offset = lseek(output->descriptor, 0, SEEK_CUR);
    return skf_ok();
}

skf_status skf_output_join(const skf_output_place *place, int64_t bytes, const sigset_t *earlier_mask,
                           skf_output *output)
{
    *output = (skf_output){open(place->temporary, O_WRONLY | O_CLOEXEC), place->path,
                           .earlier_mask = *earlier_mask, .is_joined = true};
    if (output->descriptor < 0)
        return skf_fail(SKF_ERROR_OUTPUT,
                        "cannot write %.300s from every node: %s; they must all see its folder", place->path,
                        strerror(errno));
    if (lseek(output->descriptor, place->offset, SEEK_SET) < 0)
        return skf_output_close(output, cannot_write(place->path, errno));
    /* Without a lock, an NFS client writes whole pages, over its neighbours' bytes. File systems that refuse
     * locks need none. */
    if (bytes > 0)
        fcntl(output->descriptor, F_SETLK,
              &(struct flock){.l_type = F_WRLCK, .l_whence = SEEK_CUR, .l_len = bytes});
    return skf_ok();
}

skf_status skf_output_close(skf_output *output, skf_status status)
{
    if (status.code == SKF_OK) /* a link cannot replace a file, but a name can */
        status = link_temporary(output);
    if (close(output->descriptor) != 0 && status.code == SKF_OK) /* NFS reports a full disk only now */
        status = cannot_write(output->path, errno);
    if (!output->temporary[0])
        return status;
    if (status.code == SKF_OK && rename(output->temporary, output->target) != 0)
        status = cannot_write(output->path, errno);
    if (status.code != SKF_OK)
        unlink(output->temporary);
    pthread_sigmask(SIG_SETMASK, &output->earlier_mask, NULL);
    return status;
}

skf_status skf_output_check(const char *path, int64_t bytes)
{
    skf_output output;
    SKF_TRY(find_target(path, &output));
    if (!output.target[0]) /* opening a pipe would wait for its reader, and closing it would end that */
        return access(path, W_OK) == 0 ? skf_ok() : cannot_write(path, errno);

    SKF_TRY(skf_output_open(path, &output));
    struct statvfs disk;
    const bool knows_room = fstatvfs(output.descriptor, &disk) == 0 && disk.f_blocks > 0;
    skf_output_close(&output, cannot_write(path, ECANCELED));
    /* Only root may use the blocks that a file system keeps back. */
    const double room =
        knows_room ? (double)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * (double)disk.f_frsize : 0;
    if (knows_room && room < (double)bytes)
        return skf_fail(SKF_ERROR_OUTPUT, "cannot write %.300s: %s (%.1f MiB are needed, and %.1f are free)",
                        path, strerror(ENOSPC), skf_mib(bytes), skf_mib((int64_t)room));
    return skf_ok();
}

skf_status skf_output_write(const char *path, const void *data, size_t bytes)
{
    skf_output output;
    SKF_TRY(skf_output_open(path, &output));
    return skf_output_close(&output, skf_output_append(&output, data, bytes));
}

bool skf_is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return b && stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
