/* Vendor libraries, loaded at run time so that one binary starts on nodes without them. */
#ifndef SKF_GPU_LIBRARY_H
#define SKF_GPU_LIBRARY_H

#include <stddef.h>

#include <skyfold/status.h>

/* For lists of functions. A vendor's header may rename a function to its current version, and both follow. */
#define SKF_LIBRARY_POINTER(function) __typeof__(function) *(function);
#define SKF_LIBRARY_NAME(function) SKF_LIBRARY_QUOTE(function),
#define SKF_LIBRARY_QUOTE(text) #text

/* Opens the first of `files` that exists, for the rest of the process, and stores the address of each of
 * `functions` in `table`, a struct of pointers in the same order. Both lists end with NULL. */
skf_status skf_library_load(const char *title, const char *const *files, const char *const *functions,
                            void *table);

#endif
