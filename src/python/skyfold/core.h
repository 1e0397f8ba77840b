/* skyfold._core: the library on Python buffers. The package checks types and shapes; this module checks only
 * what keeps it inside the buffers. Every call into the library releases the GIL. */
#ifndef SKF_PYTHON_CORE_H
#define SKF_PYTHON_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <skyfold/imager.h>

enum {
    UVW,
    FREQUENCIES,
    WEIGHTS,
    MASK,
    BLOCK_ARRAYS
};

/* A context, and the plan or the imager that is made in it. It serves one call at a time. */
typedef struct session {
    skf_team *team;       /* NULL without a communicator */
    skf_context *context; /* NULL once closed */
    pid_t process;        /* a forked child has none of the context's threads */
    PyObject *listener;   /* takes each line for the user, and whether it is a warning; or None */

    skf_plan *plan;
    Py_buffer arrays[BLOCK_ARRAYS];
    Py_ssize_t weight_bytes, image_bytes; /* the second also of an imager */
    skf_imager *imager;
    PyObject *settings; /* to which the imager points */

    /* Of the call that runs. */
    PyThreadState *thread; /* NULL if none does */
    PyObject *callback;
    double next_look; /* at signals */
    bool has_raised;
} session;

/* "O&" converters: from a capsule to its open session, to one that has a plan, and from a number to a
 * pointer. */
int to_session(PyObject *capsule, void *result);
int to_planned_session(PyObject *capsule, void *result);
int to_address(PyObject *number, void *result);

void begin_call(session *self);

/* Return false, with an exception, if the library failed or Python code that it called did. The first is
 * collective. */
bool end_call(session *self, skf_status status);
bool end_lone_call(session *self, skf_status status);

#define CALL(self, call) (begin_call(self), end_call(self, call))
#define CALL_ALONE(self, call) (begin_call(self), end_lone_call(self, call))

/* Within a call, these two enclose Python code. The first returns false if some has raised already. */
bool enter_python(session *self);
skf_status leave_python(session *self);

/* For the library's `tell`. */
void tell(void *context, const char *line);

/* Frees the plan or the imager. Collective. */
void empty_session(session *self);

PyObject *raise_status(skf_status status);

/* Fails unless the arrays' lengths agree. */
skf_status block_of(const Py_buffer arrays[BLOCK_ARRAYS], skf_precision precision, skf_block *block);
void release_arrays(Py_buffer arrays[BLOCK_ARRAYS]);

static inline Py_ssize_t real_bytes(skf_precision precision)
{
    return precision == SKF_PRECISION_DOUBLE ? sizeof(double) : sizeof(float);
}

static inline PyObject *none_if(bool has_worked)
{
    return has_worked ? Py_NewRef(Py_None) : NULL;
}

#endif
