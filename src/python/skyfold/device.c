/* Arrays in device memory: what a DLPack capsule says of one, and a plan's calls on them. */
#include "core.h"

/* DLPack's DLTensor, with which the DLManagedTensor in a capsule begins. */
typedef struct tensor {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides; /* in elements; the second may be NULL for C's order */
    uint64_t byte_offset;
} tensor;

static bool is_contiguous(const tensor *t)
{
    bool fits = true;
    int64_t stride = 1;
    for (int axis = t->ndim - 1; axis >= 0 && t->strides; stride *= t->shape[axis--])
        fits &= t->shape[axis] == 1 || t->strides[axis] == stride;
    return fits || stride == 0;
}

static PyObject *to_tuple(const int64_t *numbers, int count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++)
        PyTuple_SET_ITEM(tuple, i, PyLong_FromLongLong(numbers[i]));
    return tuple;
}

/* The capsule stays unconsumed, so it keeps the memory until it is destroyed. */
static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const tensor *t = PyCapsule_GetPointer(capsule, "dltensor");
    if (!t)
        return NULL;
    return Py_BuildValue("NKiiNN", PyLong_FromVoidPtr(t->data), (unsigned long long)t->byte_offset, t->code,
                         t->bits * t->lanes, to_tuple(t->shape, t->ndim),
                         to_tuple(t->strides, is_contiguous(t) ? 0 : t->ndim));
}

/* An "O&" converter from the tuple skyfold._device.Place. */
static int to_device_array(PyObject *tuple, void *result)
{
    skf_device_array *array = result;
    int backend;
    long long offset;
    if (!PyArg_ParseTuple(tuple, "iO&L", &backend, to_address, &array->memory, &offset))
        return 0;
    array->backend = (skf_backend)backend;
    array->offset = offset;
    return 1;
}

static PyObject *read_device(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    skf_device_array array;
    Py_buffer to;
    if (!PyArg_ParseTuple(arguments, "O&w*", to_device_array, &array, &to))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const skf_status status = to.len > 0 ? skf_device_array_read(array, to.buf, to.len) : skf_ok();
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&to);
    return status.code == SKF_OK ? Py_NewRef(Py_None) : raise_status(status);
}

static PyObject *set_device_weights(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    skf_device_array weights;
    return none_if(
        PyArg_ParseTuple(arguments, "O&O&", to_planned_session, &self, to_device_array, &weights) &&
        CALL(self, skf_plan_set_device_weights(self->plan, weights)));
}

static PyObject *apply(skf_status (*call)(skf_plan *, skf_device_array, skf_device_array, unsigned),
                       unsigned flags, PyObject *arguments)
{
    session *self;
    skf_device_array input, output;
    return none_if(PyArg_ParseTuple(arguments, "O&O&O&", to_planned_session, &self, to_device_array, &input,
                                    to_device_array, &output) &&
                   CALL(self, call(self->plan, input, output, flags)));
}

static PyObject *device_image(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return apply(skf_plan_device_image, SKF_EVERY_RANK, arguments);
}

static PyObject *device_predict(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return apply(skf_plan_device_predict, 0, arguments);
}

static PyObject *device_hessian(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return apply(skf_plan_device_hessian, SKF_EVERY_RANK, arguments);
}

PyMethodDef device_functions[] = {
    {"describe", describe, METH_O, NULL},
    {"read_device", read_device, METH_VARARGS, NULL},
    {"set_device_weights", set_device_weights, METH_VARARGS, NULL},
    {"device_image", device_image, METH_VARARGS, NULL},
    {"device_predict", device_predict, METH_VARARGS, NULL},
    {"device_hessian", device_hessian, METH_VARARGS, NULL},
    {0},
};
