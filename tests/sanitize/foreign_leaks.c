/* Preloaded under AddressSanitizer, so that it reports our leaks and not those of MPI.
 *
 * Suppressions alone cannot do that at a fair cost: Open MPI has no frame pointers and unloads its plugins,
 * so its allocations can be told apart only by unwinding every one slowly, half a second for each rank. */
#include <dlfcn.h>

/* Weak, because the launcher and the shell load this library too, and have no sanitizer. */
__attribute__((weak)) void ignore_allocations(void) __asm__("__lsan_disable");
__attribute__((weak)) void track_allocations(void) __asm__("__lsan_enable");

int MPI_Init(int *argc, char ***argv);
int MPI_Init_thread(int *argc, char ***argv, int wanted, int *given);

static void call_if_present(void (*function)(void))
{
    if (function)
        function();
}

int MPI_Init(int *argc, char ***argv)
{
    call_if_present(ignore_allocations);
    const int result = ((__typeof__(MPI_Init) *)dlsym(RTLD_NEXT, __func__))(argc, argv);
    call_if_present(track_allocations);
    return result;
}

int MPI_Init_thread(int *argc, char ***argv, int wanted, int *given)
{
    call_if_present(ignore_allocations);
    const int result = ((__typeof__(MPI_Init_thread) *)dlsym(RTLD_NEXT, __func__))(argc, argv, wanted, given);
    call_if_present(track_allocations);
    return result;
}

/* A plugin that stays loaded keeps its name for leaks.txt, and the pointers in its static data. */
int dlclose(__attribute__((unused)) void *handle)
{
    return 0;
}
