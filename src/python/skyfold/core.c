/* Sessions, and how a call leaves Python and comes back. */
#include "core.h"

#include <time.h>
#include <unistd.h>

#define CAPSULE_NAME "skyfold.session"

static const double seconds_between_looks = 0.05;

PyObject *raise_status(skf_status status)
{
    PyObject *type = PyExc_RuntimeError;
    if (status.code == SKF_ERROR_ARGUMENT || status.code == SKF_ERROR_INPUT)
        type = PyExc_ValueError;
    else if (status.code == SKF_ERROR_OUTPUT)
        type = PyExc_OSError;
    else if (status.code == SKF_ERROR_MEMORY)
        type = PyExc_MemoryError;
    else if (status.code == SKF_ERROR_INTERRUPTED)
        type = PyExc_KeyboardInterrupt;
    return PyErr_Format(type, "%s", status.message);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void begin_call(session *self)
{
    self->has_raised = false;
    self->next_look = now() + seconds_between_looks;
    self->thread = PyEval_SaveThread();
}

static skf_status unless_raised(const session *self)
{
    return self->has_raised ? skf_fail(SKF_ERROR_SYSTEM, "Python raised an exception on another rank")
                            : skf_ok();
}

/* Python may have raised after the library's last agreement. */
bool end_call(session *self, skf_status status)
{
    if (self->team && status.code == SKF_OK)
        status = skf_team_agree(self->team, unless_raised(self));
    return end_lone_call(self, status);
}

bool end_lone_call(session *self, skf_status status)
{
    PyEval_RestoreThread(self->thread);
    self->thread = NULL;
    if (!self->has_raised && status.code != SKF_OK)
        raise_status(status);
    return !self->has_raised && status.code == SKF_OK;
}

bool enter_python(session *self)
{
    PyEval_RestoreThread(self->thread);
    return !self->has_raised;
}

skf_status leave_python(session *self)
{
    self->has_raised = PyErr_Occurred() != NULL;
    self->thread = PyEval_SaveThread();
    return unless_raised(self);
}

/* Python runs its handlers of signals in the main thread only. */
static bool is_interrupted(void *context)
{
    session *self = context;
    if (now() > self->next_look) {
        if (gettid() == self->process) {
            if (enter_python(self))
                PyErr_CheckSignals();
            leave_python(self);
        }
        self->next_look = now() + seconds_between_looks;
    }
    return self->has_raised;
}

static void pass_on(session *self, const char *line, bool is_warning)
{
    if (self->listener == Py_None)
        return;
    if (enter_python(self))
        Py_XDECREF(PyObject_CallFunction(self->listener, "Ni", PyUnicode_DecodeFSDefault(line), is_warning));
    leave_python(self);
}

void tell(void *context, const char *line)
{
    pass_on(context, line, false);
}

static void warn(void *context, const char *line)
{
    pass_on(context, line, true);
}

skf_status block_of(const Py_buffer arrays[BLOCK_ARRAYS], skf_precision precision, skf_block *block)
{
    *block = (skf_block){arrays[UVW].len / (Py_ssize_t)(3 * sizeof(double)),
                         arrays[FREQUENCIES].len / (Py_ssize_t)sizeof(double),
                         arrays[UVW].buf,
                         arrays[FREQUENCIES].buf,
                         arrays[WEIGHTS].buf,
                         arrays[MASK].buf};
    const int64_t samples = block->rows * block->channels;
    if ((block->weights && arrays[WEIGHTS].len != samples * real_bytes(precision)) ||
        (block->mask && arrays[MASK].len != samples))
        return skf_fail(SKF_ERROR_ARGUMENT, "the weights or the mask do not match the rows and channels");
    return skf_ok();
}

void release_arrays(Py_buffer arrays[BLOCK_ARRAYS])
{
    for (int i = 0; i < BLOCK_ARRAYS; i++) {
        PyBuffer_Release(&arrays[i]);
        arrays[i] = (Py_buffer){0};
    }
}

void empty_session(session *self)
{
    if (self->process == getpid() && (self->plan || self->imager)) {
        begin_call(self);
        skf_plan_destroy(self->plan);
        skf_imager_close(self->imager);
        end_lone_call(self, skf_ok());
    }
    self->plan = NULL;
    self->imager = NULL;
    release_arrays(self->arrays);
    Py_CLEAR(self->settings);
}

static void close_session(session *self)
{
    empty_session(self);
    if (self->process == getpid()) {
        begin_call(self);
        skf_context_destroy(self->context);
        skf_team_destroy(self->team);
        end_lone_call(self, skf_ok());
    }
    self->context = NULL;
    self->team = NULL;
}

/* Ranks collect garbage at different times, so a session with a team, whose end is collective, is abandoned.
 */
static void destroy_capsule(PyObject *capsule)
{
    session *self = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (self->team)
        self->process = 0;
    close_session(self);
    Py_XDECREF(self->listener);
    PyMem_Free(self);
}

/* The package's lock keeps out other threads, but not a handler of signals or warnings. */
static session *idle_session(PyObject *capsule)
{
    session *self = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (!self || !self->thread)
        return self;
    PyErr_SetString(PyExc_RuntimeError,
                    "a plan or an imager cannot be used or closed in the middle of its own call");
    return NULL;
}

int to_session(PyObject *capsule, void *result)
{
    session *self = idle_session(capsule);
    if (self && !self->context)
        PyErr_SetString(PyExc_ValueError, "the session is closed");
    else if (self && self->process != getpid())
        PyErr_SetString(PyExc_RuntimeError,
                        "a plan or an imager cannot be used after a fork; make it in the new process");
    *(session **)result = self;
    return !PyErr_Occurred();
}

static skf_status start(session *self, bool has_comm, MPI_Fint comm, int threads, int64_t memory)
{
    skf_context_options options;
    skf_context_options_init(&options);
    options.threads = threads;
    options.memory = memory;
    options.observer = (skf_observer){self, .warn = warn};
    options.is_interrupted = is_interrupted;
    if (has_comm)
        SKF_TRY(skf_team_create(MPI_Comm_f2c(comm), NULL, &self->team));
    const skf_status status = skf_context_create(self->team, &options, &self->context);
    if (status.code != SKF_OK) {
        skf_team_destroy(self->team);
        self->team = NULL;
    }
    return status;
}

static PyObject *open_capsule(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int has_comm, comm, threads;
    long long memory;
    PyObject *listener;
    if (!PyArg_ParseTuple(arguments, "piiLO", &has_comm, &comm, &threads, &memory, &listener))
        return NULL;
    session *self = PyMem_Calloc(1, sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(self, CAPSULE_NAME, destroy_capsule);
    if (!capsule) {
        PyMem_Free(self);
        return NULL;
    }
    self->process = getpid();
    self->listener = Py_NewRef(listener);
    if (!CALL(self, start(self, has_comm, comm, threads, memory)))
        Py_CLEAR(capsule);
    return capsule;
}

static PyObject *end_with(void (*end)(session *self), PyObject *capsule)
{
    session *self = idle_session(capsule);
    if (self)
        end(self);
    return none_if(self);
}

static PyObject *empty_capsule(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    return end_with(empty_session, capsule);
}

static PyObject *close_capsule(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    return end_with(close_session, capsule);
}

static PyObject *mpi_is_running(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
    int started, finished;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    return PyBool_FromLong(started && !finished);
}

PyMethodDef session_functions[] = {
    {"open", open_capsule, METH_VARARGS, NULL},
    {"empty", empty_capsule, METH_O, NULL},
    {"close", close_capsule, METH_O, NULL},
    {"mpi_is_running", mpi_is_running, METH_NOARGS, NULL},
    {0},
};
