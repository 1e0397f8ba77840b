#include "gpu/library.h"

#include <dlfcn.h>
#include <string.h>

skf_status skf_library_load(const char *title, const char *const *files, const char *const *functions,
                            void *table)
{
    /* Drivers start threads and register exit handlers, so none may be unloaded. */
    const int flags = RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE;
    void *library = dlopen(files[0], flags);
    skf_status status = skf_ok();
    if (!library)
        status = skf_fail(SKF_ERROR_UNAVAILABLE, "%s is missing (%s)", title, dlerror());
    for (int i = 1; !library && files[i]; i++)
        library = dlopen(files[i], flags);
    if (!library)
        return status;

    status = skf_ok();
    for (int i = 0; functions[i] && status.code == SKF_OK; i++) {
        void *address = dlsym(library, functions[i]);
        memcpy((char *)table + i * sizeof address, &address, sizeof address);
        if (!address)
            status = skf_fail(SKF_ERROR_UNAVAILABLE, "%s is too old: it lacks %s", title, functions[i]);
    }
    dlclose(library);
    return status;
}
