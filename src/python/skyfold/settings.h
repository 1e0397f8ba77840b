/* The options of `skyfold image`, parsed from the words that the package makes of keywords. */
#ifndef SKF_PYTHON_SETTINGS_H
#define SKF_PYTHON_SETTINGS_H

#include "core.h"

#include "options/parser.h"

/* An "O&" converter from a capsule of parse() to the skf_image_options for a context. They point into it. */
int to_job(PyObject *capsule, void *result);

/* A tuple of names. */
PyObject *name_pols(const skf_pol *pols, int count);

/* Each option's value as help shows it, by its name. */
PyObject *name_options(const option *table);

#endif
