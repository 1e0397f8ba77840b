/* skyfold._core: skf_plan on Python buffers. The package checks types and shapes; this file checks only what
 * keeps it inside the buffers. Every call into the library releases the GIL. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <unistd.h>

#include <skyfold/plan.h>

#define CAPSULE_NAME "skyfold.plan"

typedef struct held_plan {
    skf_team *team; /* NULL without a communicator */
    skf_plan *plan; /* NULL once closed */
    Py_buffer uvw, frequencies, weights, mask;
    Py_ssize_t value_bytes, image_bytes;
    pid_t process; /* a forked child has none of the plan's threads */
} held_plan;

static PyObject *raise_status(const skf_status *status)
{
    PyObject *type = PyExc_RuntimeError;
    if (status->code == SKF_ERROR_ARGUMENT || status->code == SKF_ERROR_INPUT)
        type = PyExc_ValueError;
    else if (status->code == SKF_ERROR_MEMORY)
        type = PyExc_MemoryError;
    return PyErr_Format(type, "%s", status->message);
}

static void close_plan(held_plan *held)
{
    if (held->process == getpid()) {
        PyThreadState *thread = PyEval_SaveThread();
        skf_plan_destroy(held->plan);
        skf_team_destroy(held->team);
        PyEval_RestoreThread(thread);
    }
    held->plan = NULL;
    held->team = NULL;
    PyBuffer_Release(&held->uvw);
    PyBuffer_Release(&held->frequencies);
    PyBuffer_Release(&held->weights);
    PyBuffer_Release(&held->mask);
}

/* Ranks collect garbage at different times, so a plan with a team, whose end is collective, is abandoned. */
static void destroy_capsule(PyObject *capsule)
{
    held_plan *held = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (held->team)
        held->process = 0;
    close_plan(held);
    PyMem_Free(held);
}

/* An "O&" converter from a capsule to its open plan. */
static int to_open_plan(PyObject *capsule, void *result)
{
    held_plan *held = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (held && !held->plan)
        PyErr_SetString(PyExc_ValueError, "the plan is closed");
    else if (held && held->process != getpid())
        PyErr_SetString(PyExc_RuntimeError, "a plan cannot be used after a fork; make it in the new process");
    *(held_plan **)result = held;
    return !PyErr_Occurred();
}

/* An "O&" converter from the tuple skyfold._plan.Options. */
static int to_options(PyObject *tuple, void *result)
{
    skf_plan_options *options = result;
    long long pixels_x, pixels_y;
    int is_double, flip_u, flip_v, flip_w, use_w, divide_by_n, backend;
    skf_plan_options_init(options);
    if (!PyArg_ParseTuple(tuple, "LLdddddppppppii", &pixels_x, &pixels_y, &options->scale_x,
                          &options->scale_y, &options->centre_x, &options->centre_y, &options->epsilon,
                          &is_double, &flip_u, &flip_v, &flip_w, &use_w, &divide_by_n, &backend,
                          &options->threads))
        return 0;
    options->pixels_x = pixels_x;
    options->pixels_y = pixels_y;
    options->precision = is_double ? SKF_PRECISION_DOUBLE : SKF_PRECISION_SINGLE;
    options->order = SKF_Y_FASTEST;
    options->flip_u = flip_u;
    options->flip_v = flip_v;
    options->flip_w = flip_w;
    options->ignore_w = !use_w;
    options->divide_by_n = divide_by_n;
    options->backend = (skf_backend)backend;
    return 1;
}

static skf_status start_plan(held_plan *held, const skf_plan_options *options, bool has_comm, MPI_Fint comm)
{
    const skf_block block = {
        .rows = held->uvw.len / (Py_ssize_t)(3 * sizeof(double)),
        .channels = held->frequencies.len / (Py_ssize_t)sizeof(double),
        .uvw = held->uvw.buf,
        .frequencies = held->frequencies.buf,
        .weights = held->weights.buf,
        .mask = held->mask.buf,
    };
    const int64_t samples = block.rows * block.channels;
    const int64_t real_bytes = options->precision == SKF_PRECISION_DOUBLE ? sizeof(double) : sizeof(float);
    if ((block.weights && held->weights.len != samples * real_bytes) ||
        (block.mask && held->mask.len != samples))
        return skf_fail(SKF_ERROR_ARGUMENT, "the weights or the mask do not match the rows and channels");
    if (has_comm)
        SKF_TRY(skf_team_create(MPI_Comm_f2c(comm), NULL, &held->team));
    SKF_TRY(skf_plan_create(held->team, options, &block, samples > 0, &held->plan));
    held->value_bytes = 2 * samples * real_bytes;
    held->image_bytes = options->pixels_x * options->pixels_y * real_bytes;
    return skf_ok();
}

static PyObject *create(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    held_plan *held = PyMem_Calloc(1, sizeof *held);
    if (!held)
        return PyErr_NoMemory();
    held->process = getpid();
    PyObject *capsule = PyCapsule_New(held, CAPSULE_NAME, destroy_capsule);
    if (!capsule) {
        PyMem_Free(held);
        return NULL;
    }
    skf_plan_options options;
    int has_comm, comm;
    if (PyArg_ParseTuple(arguments, "O&y*y*z*z*pi", to_options, &options, &held->uvw, &held->frequencies,
                         &held->weights, &held->mask, &has_comm, &comm)) {
        PyThreadState *thread = PyEval_SaveThread();
        const skf_status status = start_plan(held, &options, has_comm, comm);
        PyEval_RestoreThread(thread);
        if (status.code == SKF_OK)
            return capsule;
        close_plan(held);
        raise_status(&status);
    }
    Py_DECREF(capsule);
    return NULL;
}

typedef skf_status transform(const held_plan *held, const Py_buffer *input, const Py_buffer *output);

static skf_status check_sizes(const held_plan *held, const Py_buffer *values, const Py_buffer *image)
{
    if (values->len != held->value_bytes || image->len != held->image_bytes)
        return skf_fail(SKF_ERROR_ARGUMENT, "the visibilities or the image do not match the plan");
    return skf_ok();
}

static skf_status to_image(const held_plan *held, const Py_buffer *values, const Py_buffer *image)
{
    const void *block_values = values->buf;
    SKF_TRY(check_sizes(held, values, image));
    return skf_plan_image(held->plan, &block_values, image->buf, NULL, SKF_EVERY_RANK);
}

static skf_status to_values(const held_plan *held, const Py_buffer *image, const Py_buffer *values)
{
    SKF_TRY(check_sizes(held, values, image));
    return skf_plan_predict(held->plan, image->buf, &values->buf, 0);
}

static PyObject *apply(transform *direction, PyObject *arguments)
{
    held_plan *held;
    Py_buffer input, output;
    if (!PyArg_ParseTuple(arguments, "O&y*w*", to_open_plan, &held, &input, &output))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const skf_status status = direction(held, &input, &output);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&input);
    PyBuffer_Release(&output);
    return status.code == SKF_OK ? Py_NewRef(Py_None) : raise_status(&status);
}

static PyObject *image(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return apply(to_image, arguments);
}

static PyObject *predict(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return apply(to_values, arguments);
}

static PyObject *close_capsule(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    held_plan *held = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (!held)
        return NULL;
    close_plan(held);
    Py_RETURN_NONE;
}

static PyObject *mpi_is_running(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
    int started, finished;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    return PyBool_FromLong(started && !finished);
}

static PyMethodDef methods[] = {
    {"create", create, METH_VARARGS, NULL},
    {"image", image, METH_VARARGS, NULL},
    {"predict", predict, METH_VARARGS, NULL},
    {"close", close_capsule, METH_O, NULL},
    {"mpi_is_running", mpi_is_running, METH_NOARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "skyfold._core", .m_methods = methods};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
#ifdef OPEN_MPI
    const int open_mpi = 1;
#else
    const int open_mpi = 0;
#endif
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddStringConstant(module, "VERSION", SKF_VERSION) ||
                   PyModule_AddIntConstant(module, "OPEN_MPI", open_mpi) ||
                   PyModule_AddIntConstant(module, "MAX_PIXELS", SKF_MAX_PIXELS) ||
                   PyModule_AddIntConstant(module, "MAX_THREADS", SKF_MAX_THREADS)))
        Py_CLEAR(module);
    return module;
}
