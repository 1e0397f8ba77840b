#include "settings.h"

#include "options/cleaning.h"

#define CAPSULE_NAME "skyfold.settings"

typedef struct parsed {
    imaging_settings settings;
    word_list inputs;
    PyObject *texts; /* a tuple of bytes, to which all else points: the history, and then the words */
    char *words[];
} parsed;

static const option of_rank[] = {
    {"backend", "NAME", NULL, parse_choice, SETTING(job.backend), backend_names},
    {"threads", "N", NULL, parse_threads, SETTING(job.threads), NULL},
    {0},
};

static void destroy_capsule(PyObject *capsule)
{
    parsed *self = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    Py_XDECREF(self->texts);
    PyMem_Free(self);
}

static bool take_words(parsed *self, int count)
{
    for (int i = 0; i < count; i++)
        if (PyBytes_AsStringAndSize(PyTuple_GET_ITEM(self->texts, i), &self->words[i], NULL) != 0)
            return false;
    set_imaging_defaults(&self->settings);
    self->settings.job.history = self->words[0];
    const option_group groups[] = {{image_options, &self->settings}, {of_rank, &self->settings}};
    const skf_status status = parse_options((word_list){self->words + 1, count - 1}, groups, 2,
                                            self->words + count + 1, &self->inputs);
    if (status.code != SKF_OK)
        return raise_status(status);
    settle_cleaning(&self->settings);
    return true;
}

/* Gives the settings, and their threads, memory and precision. */
static PyObject *parse(PyObject *Py_UNUSED(module), PyObject *texts)
{
    const Py_ssize_t count = PyTuple_Size(texts);
    if (count < 1 || count > INT_MAX / 4)
        return PyErr_Format(PyExc_ValueError, "cannot take %zd words", count);
    parsed *self = PyMem_Calloc(1, sizeof *self + (4 * count + 2) * sizeof(char *));
    if (!self)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(self, CAPSULE_NAME, destroy_capsule);
    if (!capsule) {
        PyMem_Free(self);
        return NULL;
    }
    self->texts = Py_NewRef(texts);
    if (!take_words(self, (int)count)) {
        Py_DECREF(capsule);
        return NULL;
    }
    const skf_image_options job = job_of_settings(&self->settings, self->inputs);
    return Py_BuildValue("NiLi", capsule, job.threads, (long long)job.memory,
                         job.precision == SKF_PRECISION_DOUBLE);
}

int to_job(PyObject *capsule, void *result)
{
    const parsed *self = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    skf_image_options *job = result;
    if (!self)
        return 0;
    *job = job_of_settings(&self->settings, self->inputs);
    job->threads = 0;
    job->memory = 0;
    return 1;
}

/* As in the names of files: what stands in the place of YX is the imaginary part of XY. */
PyObject *name_pols(const skf_pol *pols, int count)
{
    PyObject *names = PyTuple_New(count);
    for (int i = 0; i < count && names; i++) {
        PyObject *name = PyUnicode_FromString(pols[i] == SKF_POL_YX ? "XYi" : skf_pol_name(pols[i]));
        if (!name || PyTuple_SetItem(names, i, name) != 0)
            Py_CLEAR(names);
    }
    return names;
}

PyObject *name_options(const option *table)
{
    PyObject *values = PyDict_New();
    for (; table->name && values; table++) {
        PyObject *value = PyUnicode_FromString(table->value ? table->value : "");
        if (!value || PyDict_SetItemString(values, table->name, value) != 0)
            Py_CLEAR(values);
        Py_XDECREF(value);
    }
    return values;
}

/* Gives those of the command, of a rank, and of cleaning, which are among the first. */
static PyObject *list_options(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
    static const option of_cleaning[] = {CLEANING_OPTIONS, {0}};
    return Py_BuildValue("NNN", name_options(image_options), name_options(of_rank),
                         name_options(of_cleaning));
}

PyMethodDef settings_functions[] = {
    {"parse", parse, METH_O, NULL},
    {"list_options", list_options, METH_NOARGS, NULL},
    {0},
};
