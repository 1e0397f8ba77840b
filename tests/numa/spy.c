/* Preloaded by tests/test-numa. For each window it prints two masks in hexadecimal: the CPUs where the caller
 * may run, and the NUMA domains that hold its part. Bit 31 stands for a page that is nowhere. */
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <skyfold/reduce.h>

skf_status skf_team_alloc(skf_team *team, size_t bytes, void **memory)
{
    skf_status (*real)(skf_team *, size_t, void **);
    *(void **)&real = dlsym(RTLD_NEXT, "skf_team_alloc");
    SKF_TRY(real(team, bytes, memory));
    unsigned long cpus = 0, domains = 0;
    syscall(SYS_sched_getaffinity, 0, sizeof cpus, &cpus);
    for (size_t at = 0; at < bytes; at += 4096) {
        char *page = (char *)*memory + at;
        int domain = -1;
        (void)*(volatile char *)page;
        syscall(SYS_move_pages, 0, 1UL, &page, NULL, &domain, 0);
        domains |= 1UL << (domain < 0 ? 31 : domain);
    }
    dprintf(STDOUT_FILENO, "\nplaced %d:%lx:%lx\n", skf_team_get_layout(team)->rank, cpus, domains);
    return skf_ok();
}
