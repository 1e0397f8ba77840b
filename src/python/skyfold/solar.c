/* `skyfold solar`, from the words that the package makes of keywords, and on arrays. */
#include "settings.h"

#include "options/settings.h"
#include "options/solar.h"

enum {
    MOST_ARRAYS = 8
};

static const option of_rank[] = {
    {"backend", "NAME", NULL, parse_choice, offsetof(solar_settings, job.backend), backend_names},
    {"threads", "N", NULL, parse_threads, offsetof(solar_settings, job.threads), NULL},
    {0},
};

/* `texts` is a tuple of bytes: the history, and then the words. The settings point into it and into the
 * result, which the caller frees. */
static char **parse(PyObject *texts, solar_settings *settings)
{
    const Py_ssize_t count = PyTuple_Size(texts);
    char **words = count >= 1 && count <= INT_MAX / 4 ? PyMem_Calloc(4 * count + 2, sizeof *words) : NULL;
    if (!words)
        return (char **)PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        PyBytes_AsStringAndSize(PyTuple_GET_ITEM(texts, i), &words[i], NULL);
    *settings = (solar_settings){0};
    set_solar_defaults(settings);
    settings->job.history = words[0];
    word_list frames;
    const option_group groups[] = {{solar_options, settings}, {of_rank, settings}};
    if (!PyErr_Occurred()) {
        skf_status status =
            parse_options((word_list){words + 1, (int)count - 1}, groups, 2, words + count + 1, &frames);
        status = status.code == SKF_OK ? settle_solar(settings, frames) : status;
        if (status.code == SKF_OK)
            return words;
        raise_status(status);
    }
    PyMem_Free(words);
    return NULL;
}

/* Gives the threads and the memory. */
static PyObject *parse_solar(PyObject *Py_UNUSED(module), PyObject *texts)
{
    solar_settings settings;
    char **words = parse(texts, &settings);
    if (!words)
        return NULL;
    PyMem_Free(words);
    return Py_BuildValue("iL", settings.job.threads, (long long)settings.job.memory);
}

static skf_status receive(void *context, const float *image, const float *narrow, int64_t width,
                          int64_t height, int64_t burst, int64_t bursts)
{
    session *self = context;
    const Py_ssize_t bytes = width * height * (Py_ssize_t)sizeof(float);
    if (enter_python(self))
        Py_XDECREF(PyObject_CallFunction(self->callback, "L(LLL)y#y#", (long long)burst, (long long)bursts,
                                         (long long)height, (long long)width, (const char *)image, bytes,
                                         (const char *)narrow, bytes));
    return leave_python(self);
}

/* From a dictionary of contiguous cubes of float32. Returns how many buffers it holds. */
static int take_arrays(PyObject *named, Py_buffer *buffers, skf_solar_array *arrays)
{
    PyObject *name, *value;
    int count = 0;
    for (Py_ssize_t at = 0;
         count < MOST_ARRAYS && !PyErr_Occurred() && PyDict_Next(named, &at, &name, &value); count++) {
        Py_buffer *buffer = &buffers[count];
        if (PyObject_GetBuffer(value, buffer, PyBUF_C_CONTIGUOUS) != 0)
            break;
        if (buffer->ndim == 3 && buffer->itemsize == sizeof(float))
            arrays[count] = (skf_solar_array){PyUnicode_AsUTF8(name), buffer->buf, buffer->shape[2],
                                              buffer->shape[1], buffer->shape[0]};
        else
            PyErr_SetString(PyExc_ValueError, "frames must be a cube of float32");
    }
    return count;
}

static PyObject *list_bursts(const skf_solar_summary *summary)
{
    PyObject *list = PyList_New(summary->burst_count);
    for (int64_t i = 0; i < summary->burst_count && list; i++) {
        const skf_solar_burst *own = &summary->bursts[i];
        PyObject *burst =
            Py_BuildValue("{sLsLsdsdsdsd}", "first", (long long)own->first, "used", (long long)own->used,
                          "time", own->time, "x", own->x, "y", own->y, "r0", own->r0);
        if (!burst || PyList_SetItem(list, i, burst) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *reconstruct(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    PyObject *texts, *named, *callback, *bursts = NULL;
    solar_settings settings;
    if (!PyArg_ParseTuple(arguments, "O&O!O!O", to_session, &self, &PyTuple_Type, &texts, &PyDict_Type,
                          &named, &callback))
        return NULL;
    char **words = parse(texts, &settings);
    if (!words)
        return NULL;
    Py_buffer buffers[MOST_ARRAYS];
    skf_solar_array arrays[MOST_ARRAYS];
    skf_solar_options *job = &settings.job;
    skf_solar_summary *summary = NULL;
    job->threads = 0;
    job->memory = 0;
    job->arrays = arrays;
    job->array_count = take_arrays(named, buffers, arrays);
    job->receive = receive;
    job->receive_context = self;
    self->callback = callback;
    if (!PyErr_Occurred() && CALL(self, skf_solar_reconstruct_in(self->context, job, &summary)))
        bursts = list_bursts(summary);
    skf_solar_summary_free(summary);
    for (int i = 0; i < job->array_count; i++)
        PyBuffer_Release(&buffers[i]);
    PyMem_Free(words);
    return bursts;
}

static PyObject *list_solar_options(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
    return Py_BuildValue("NN", name_options(solar_options), name_options(of_rank));
}

PyMethodDef solar_functions[] = {
    {"parse_solar", parse_solar, METH_O, NULL},
    {"reconstruct", reconstruct, METH_VARARGS, NULL},
    {"list_solar_options", list_solar_options, METH_NOARGS, NULL},
    {0},
};
