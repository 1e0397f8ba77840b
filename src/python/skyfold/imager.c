/* A session's imager, and runs that clean. Arrays are rank 0's, and None on the others. */
#include "settings.h"

#include <skyfold/output.h>

/* After most failures an imager must be closed. The package then opens it again. */
static bool survive(session *self, skf_status status)
{
    if (status.code != SKF_OK && status.code != SKF_ERROR_ARGUMENT) {
        skf_imager_close(self->imager);
        self->imager = NULL;
    }
    return end_call(self, status);
}

#define CALL_IMAGER(self, call) (begin_call(self), survive(self, call))

/* Unless it is open. Gives the lengths of [interval][channel][y][x], and the polarisations. */
static PyObject *open_imager(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    PyObject *settings;
    skf_image_options job;
    if (!PyArg_ParseTuple(arguments, "O&O", to_session, &self, &settings) || !to_job(settings, &job))
        return NULL;
    job.psf = true;
    job.tell = tell;
    job.tell_context = self;
    if (!self->imager) {
        Py_XSETREF(self->settings, Py_NewRef(settings));
        if (!CALL(self, skf_imager_open(self->context, &job, &self->imager)))
            return NULL;
    }
    const skf_imager_info *info = skf_imager_get_info(self->imager);
    self->image_bytes = info->pixels_x * info->pixels_y * real_bytes(job.precision);
    return Py_BuildValue("iiLLN", info->intervals, info->channels, (long long)info->pixels_y,
                         (long long)info->pixels_x, name_pols(info->pols, info->pol_count));
}

static int to_imaging_session(PyObject *capsule, void *result)
{
    if (to_session(capsule, result) && !(*(session **)result)->imager)
        PyErr_SetString(PyExc_ValueError, "the imager is not open");
    return !PyErr_Occurred();
}

/* Gives false, with an exception, unless the array is None or has so many images. */
static bool holds(const session *self, const Py_buffer *array, int64_t images)
{
    if (array->buf && array->len != images * self->image_bytes)
        PyErr_SetString(PyExc_ValueError, "an array does not match the imager");
    return !PyErr_Occurred();
}

/* An "O&" converter like "w*", but for None too. */
static int to_output(PyObject *array, void *result)
{
    if (!array) {
        PyBuffer_Release(result);
        return 1;
    }
    *(Py_buffer *)result = (Py_buffer){0};
    return array == Py_None || PyObject_GetBuffer(array, result, PyBUF_WRITABLE) == 0 ? Py_CLEANUP_SUPPORTED
                                                                                      : 0;
}

static PyObject *list_weight_sums(const skf_imager_info *info)
{
    PyObject *list = PyList_New(info->pol_count);
    for (int pol = 0; pol < info->pol_count && list; pol++) {
        PyObject *sums = Py_BuildValue("dd", info->weight_sums[pol], info->visibility_weight_sums[pol]);
        if (!sums || PyList_SetItem(list, pol, sums) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *dirty(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    int interval, channel;
    Py_buffer images, psf;
    if (!PyArg_ParseTuple(arguments, "O&iiO&O&", to_imaging_session, &self, &interval, &channel, to_output,
                          &images, to_output, &psf))
        return NULL;
    const bool has_worked =
        holds(self, &images, skf_imager_get_info(self->imager)->pol_count) && holds(self, &psf, 1) &&
        CALL_IMAGER(self, skf_imager_dirty(self->imager, interval, channel, images.buf, psf.buf));
    PyBuffer_Release(&images);
    PyBuffer_Release(&psf);
    return has_worked ? list_weight_sums(skf_imager_get_info(self->imager)) : NULL;
}

static PyObject *residual(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    int interval, channel;
    Py_buffer model, images;
    if (!PyArg_ParseTuple(arguments, "O&iiz*O&", to_imaging_session, &self, &interval, &channel, &model,
                          to_output, &images))
        return NULL;
    const int pols = skf_imager_get_info(self->imager)->pol_count;
    const bool has_worked =
        holds(self, &model, pols) && holds(self, &images, pols) &&
        CALL_IMAGER(self, skf_imager_residual(self->imager, interval, channel, model.buf, images.buf));
    PyBuffer_Release(&model);
    PyBuffer_Release(&images);
    return none_if(has_worked);
}

static PyObject *predict_into(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    const char *column;
    Py_buffer model;
    if (!PyArg_ParseTuple(arguments, "O&sz*", to_imaging_session, &self, &column, &model))
        return NULL;
    const skf_imager_info *info = skf_imager_get_info(self->imager);
    const bool has_worked =
        holds(self, &model, (int64_t)info->intervals * info->channels * info->pol_count) &&
        CALL_IMAGER(self, skf_imager_predict_into(self->imager, model.buf, column));
    PyBuffer_Release(&model);
    return none_if(has_worked);
}

static PyObject *header(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    int interval, channel, pol;
    double sums[2];
    Py_buffer psf;
    char *text = NULL;
    if (!PyArg_ParseTuple(arguments, "O&iiiddz*", to_imaging_session, &self, &interval, &channel, &pol,
                          &sums[0], &sums[1], &psf))
        return NULL;
    const bool has_worked =
        holds(self, &psf, 1) && CALL_ALONE(self, skf_imager_header(self->imager, interval, channel, pol,
                                                                   sums[0], sums[1], psf.buf, &text));
    PyBuffer_Release(&psf);
    PyObject *cards = has_worked ? PyUnicode_FromString(text) : NULL;
    free(text);
    return cards;
}

/* The callback must not keep the pixels. */
static skf_status receive(void *context, const skf_made_image *image)
{
    static const char *const names[] = {"dirty", "psf", "model", "residual", "image"};
    session *self = context;
    if (enter_python(self))
        Py_XDECREF(PyObject_CallFunction(
            self->callback, "siiiNs", names[image->product], image->interval, image->channel, image->pol,
            PyMemoryView_FromMemory((char *)image->pixels, image->bytes, PyBUF_READ), image->header));
    return leave_python(self);
}

/* Gives the components, the major cycles and the reason for stopping. */
static PyObject *clean(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    skf_image_options job;
    int writes_files;
    PyObject *callback;
    if (!PyArg_ParseTuple(arguments, "O&O&pO", to_session, &self, to_job, &job, &writes_files, &callback))
        return NULL;
    job.tell = tell;
    job.tell_context = self;
    job.receive = receive;
    job.no_files = !writes_files;
    self->callback = callback;
    skf_image_result result;
    skf_image_result_init(&result);
    if (!CALL(self, skf_image_files_in(self->context, &job, &result)))
        return NULL;
    return Py_BuildValue("Lis", (long long)result.components, result.major_cycles,
                         skf_clean_stop_name(result.stopped_by));
}

static PyObject *write_file(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    const char *path;
    Py_buffer data;
    if (!PyArg_ParseTuple(arguments, "O&yy*", to_session, &self, &path, &data))
        return NULL;
    const bool has_worked = CALL_ALONE(self, skf_output_write(path, data.buf, (size_t)data.len));
    PyBuffer_Release(&data);
    return none_if(has_worked);
}

PyMethodDef imager_functions[] = {
    {"open_imager", open_imager, METH_VARARGS, NULL}, {"dirty", dirty, METH_VARARGS, NULL},
    {"residual", residual, METH_VARARGS, NULL},       {"predict_into", predict_into, METH_VARARGS, NULL},
    {"header", header, METH_VARARGS, NULL},           {"clean", clean, METH_VARARGS, NULL},
    {"write_file", write_file, METH_VARARGS, NULL},   {0},
};
