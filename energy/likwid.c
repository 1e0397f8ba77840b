/* RAPL on Intel and AMD through likwid, whose access daemon lets users read the registers. They hold 32 bits.
 * liblikwid itself runs in the process of likwid_helper.c. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "likwid_protocol.h"
#include "meter.h"
#include "sysfs.h"

enum {
    GREETING_MILLISECONDS = 20000,
    ANSWER_MILLISECONDS = 5000,
    FAREWELL_MILLISECONDS = 200
};

struct helper {
    pid_t pid;
    int socket;
};

/* It lies beside this library in a build folder, and in skyfold/ below it once installed. */
static skf_path find_helper(void)
{
    Dl_info library;
    const char *slash = dladdr(&skf_meter_likwid, &library) ? strrchr(library.dli_fname, '/') : NULL;
    if (!slash)
        return (skf_path){""};
    const int length = (int)(slash - library.dli_fname);
    const skf_path installed = skf_path_printf("%.*s/skyfold/skyfold-likwid", length, library.dli_fname);
    if (access(installed.text, X_OK) == 0)
        return installed;
    return skf_path_printf("%.*s/skyfold-likwid", length, library.dli_fname);
}

/* The helper has a process group of its own, so that a signal to the job does not end the measurement. */
static int spawn(char *program, int socket, pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, SKF_LIKWID_SOCKET);
    for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++)
        posix_spawn_file_actions_addopen(&files, file, "/dev/null", O_RDWR, 0);

    const int error = posix_spawn(pid, program, &files, &attributes, (char *[]){program, NULL}, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static bool receive(const struct helper *helper, void *message, size_t size, int milliseconds)
{
    int ready;
    do
        ready = poll(&(struct pollfd){.fd = helper->socket, .events = POLLIN}, 1, milliseconds);
    while (ready < 0 && errno == EINTR);
    return ready > 0 && recv(helper->socket, message, size, 0) == (ssize_t)size;
}

static skf_status start_helper(skf_meter *meter)
{
    skf_path program = find_helper();
    if (access(program.text, X_OK) != 0)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "this build has no likwid helper");
    int ends[2];
    struct helper *helper = malloc(sizeof *helper);
    if (!helper || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        free(helper);
        return skf_fail(SKF_ERROR_SYSTEM, "cannot make a socket: %s", strerror(errno));
    }
    *helper = (struct helper){.socket = ends[0]};
    meter->state = helper;
    const int error = spawn(program.text, ends[1], &helper->pid);
    close(ends[1]);
    return error ? skf_fail(SKF_ERROR_SYSTEM, "cannot run %s: %s", program.text, strerror(error)) : skf_ok();
}

static skf_status open_likwid(skf_meter *meter)
{
    /* liblikwid takes some tenths of a second to find that out. */
    const skf_path classes = skf_sysfs_path("class");
    if (!meter->set->thorough && !skf_sysfs_exists(classes.text, "msr") &&
        !skf_sysfs_exists(classes.text, "msr_safe"))
        return skf_fail(SKF_ERROR_UNAVAILABLE, "the kernel has no driver for the registers");
    SKF_TRY(start_helper(meter));
    skf_likwid_greeting greeting;
    if (!receive(meter->state, &greeting, 1, GREETING_MILLISECONDS))
        return skf_fail(SKF_ERROR_UNAVAILABLE, "liblikwid is missing");
    if (!receive(meter->state, &greeting, sizeof greeting, GREETING_MILLISECONDS))
        return skf_fail(SKF_ERROR_UNAVAILABLE,
                        "liblikwid gave up while starting; it may be older than this processor");
    SKF_TRY(greeting.status);

    for (int i = 0; i < greeting.count; i++) {
        const struct skf_likwid_domain *domain = &greeting.domains[i];
        const bool psys = domain->kind == SKF_DOMAIN_PLATFORM;
        SKF_TRY(skf_meter_add(meter, psys ? "psys" : skf_domain_kind_name(domain->kind),
                              psys ? -1 : domain->socket,
                              (skf_sensor){.kind = domain->kind,
                                           .unit = domain->joules,
                                           .range = UINT64_C(1) << 32,
                                           .update_seconds = SKF_RAPL_UPDATE_SECONDS,
                                           .handle = i}));
    }
    return skf_ok();
}

static skf_status read_domain(const skf_sensor *sensor, uint64_t *raw)
{
    const struct helper *helper = sensor->meter->state;
    const int32_t index = sensor->handle;
    int64_t count;
    if (send(helper->socket, &index, sizeof index, MSG_NOSIGNAL) != sizeof index ||
        !receive(helper, &count, sizeof count, ANSWER_MILLISECONDS))
        return skf_fail(SKF_ERROR_SYSTEM, "liblikwid no longer answers");
    if (count < 0)
        return skf_fail(SKF_ERROR_SYSTEM, "liblikwid cannot read the register");
    *raw = (uint64_t)count;
    return skf_ok();
}

static void close_likwid(skf_meter *meter)
{
    struct helper *helper = meter->state;
    if (!helper)
        return;
    if (helper->pid > 0) {
        /* Give it a moment to dismiss the access daemon. Its end of the socket closes when it exits. */
        char nothing;
        shutdown(helper->socket, SHUT_WR);
        receive(helper, &nothing, 1, FAREWELL_MILLISECONDS);
        if (waitpid(helper->pid, NULL, WNOHANG) == 0) {
            kill(helper->pid, SIGKILL);
            TEMP_FAILURE_RETRY(waitpid(helper->pid, NULL, 0));
        }
    }
    close(helper->socket);
    free(helper);
}

const skf_meter_type skf_meter_likwid = {
    .name = "likwid",
    .open = open_likwid,
    .read = read_domain,
    .close = close_likwid,
    .if_absent = "modprobe msr, install likwid with likwid-accessD setuid root, and build Skyfold with it",
    .if_unusable = "make likwid-powermeter work for this user on every socket",
    .rapl_only = true,
};
