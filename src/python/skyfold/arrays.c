/* Reading bands into arrays, and weighting those. */
#include "settings.h"

#include <skyfold/arrays.h>

typedef struct reading {
    session *session;
    skf_precision precision;
} reading;

static void *memory_of(PyObject *arrays, int index, int64_t bytes)
{
    Py_buffer view;
    PyObject *array = PyErr_Occurred() ? NULL : PyTuple_GetItem(arrays, index);
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) != 0)
        return NULL;
    void *memory = view.buf;
    if (view.len != bytes)
        PyErr_SetString(PyExc_ValueError, "an array does not match its band");
    PyBuffer_Release(&view);
    return memory;
}

/* The callback returns the band's arrays, and keeps them alive. */
static skf_status provide(void *context, skf_band_arrays *band)
{
    const reading *work = context;
    const int64_t weight_bytes = band->pol_count * band->rows * band->channels * real_bytes(work->precision);
    PyObject *arrays = NULL;
    if (enter_python(work->session))
        arrays = PyObject_CallFunction(work->session->callback, "iLy#N", band->spw, (long long)band->rows,
                                       (const char *)band->frequencies,
                                       (Py_ssize_t)(band->channels * sizeof(double)),
                                       name_pols(band->pols, band->pol_count));
    band->uvw = memory_of(arrays, 0, 3 * band->rows * (int64_t)sizeof(double));
    band->row_numbers = memory_of(arrays, 1, band->rows * (int64_t)sizeof(int64_t));
    band->values = memory_of(arrays, 2, 2 * weight_bytes);
    band->weights = memory_of(arrays, 3, weight_bytes);
    Py_XDECREF(arrays);
    return leave_python(work->session);
}

static PyObject *read_bands(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    skf_image_options job;
    PyObject *callback;
    if (!PyArg_ParseTuple(arguments, "O&O&O", to_session, &self, to_job, &job, &callback))
        return NULL;
    job.tell = tell;
    job.tell_context = self;
    self->callback = callback;
    reading work = {self, job.precision};
    return none_if(CALL(self, skf_read_bands(self->context, &job, provide, &work)));
}

/* Takes a tuple of each block's uvw, frequencies and weights, and changes the last. */
static PyObject *weigh(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    skf_image_options job;
    double scale_y;
    PyObject *tuples;
    if (!PyArg_ParseTuple(arguments, "O&O&dO!", to_session, &self, to_job, &job, &scale_y, &PyTuple_Type,
                          &tuples))
        return NULL;
    const Py_ssize_t count = PyTuple_GET_SIZE(tuples);
    Py_buffer(*arrays)[BLOCK_ARRAYS] = PyMem_Calloc(count, sizeof *arrays);
    skf_block *blocks = PyMem_Calloc(count, sizeof *blocks);
    void **weights = PyMem_Calloc(count, sizeof(void *));
    bool has_worked = arrays && blocks && weights;
    if (!has_worked)
        PyErr_NoMemory();
    for (Py_ssize_t b = 0; b < count && has_worked; b++) {
        has_worked = PyArg_Parse(PyTuple_GET_ITEM(tuples, b), "(y*y*w*)", &arrays[b][UVW],
                                 &arrays[b][FREQUENCIES], &arrays[b][WEIGHTS]) &&
                     CALL_ALONE(self, block_of(arrays[b], job.precision, &blocks[b]));
        weights[b] = arrays[b][WEIGHTS].buf;
    }
    has_worked =
        has_worked && CALL(self, skf_weigh_blocks(self->context, &job, scale_y, blocks, weights, count));
    for (Py_ssize_t b = 0; b < count && arrays; b++)
        release_arrays(arrays[b]);
    PyMem_Free(arrays);
    PyMem_Free(blocks);
    PyMem_Free(weights);
    return none_if(has_worked);
}

PyMethodDef array_functions[] = {
    {"read_bands", read_bands, METH_VARARGS, NULL},
    {"weigh", weigh, METH_VARARGS, NULL},
    {0},
};
