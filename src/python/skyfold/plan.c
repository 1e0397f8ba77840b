/* A session's plan. */
#include "core.h"

/* An "O&" converter from the tuple skyfold._plan.Options. */
static int to_options(PyObject *tuple, void *result)
{
    skf_plan_options *options = result;
    long long pixels_x, pixels_y;
    int is_double, flip_u, flip_v, flip_w, use_w, divide_by_n, backend;
    skf_plan_options_init(options);
    if (!PyArg_ParseTuple(tuple, "LLdddddppppppi", &pixels_x, &pixels_y, &options->scale_x, &options->scale_y,
                          &options->centre_x, &options->centre_y, &options->epsilon, &is_double, &flip_u,
                          &flip_v, &flip_w, &use_w, &divide_by_n, &backend))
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

static skf_status start_plan(session *self, const skf_plan_options *options)
{
    skf_block block;
    SKF_TRY(block_of(self->arrays, options->precision, &block));
    SKF_TRY(skf_plan_create_in(self->context, options, &block, block.rows * block.channels > 0, &self->plan));
    self->weight_bytes = block.rows * block.channels * real_bytes(options->precision);
    self->image_bytes = options->pixels_x * options->pixels_y * real_bytes(options->precision);
    return skf_ok();
}

int to_address(PyObject *number, void *result)
{
    *(void **)result = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

/* It takes the place of any other. */
static PyObject *make_plan(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    skf_plan_options options;
    Py_buffer arrays[BLOCK_ARRAYS];
    if (!PyArg_ParseTuple(arguments, "O&O&O&y*y*z*z*", to_session, &self, to_options, &options, to_address,
                          &options.beside, &arrays[UVW], &arrays[FREQUENCIES], &arrays[WEIGHTS],
                          &arrays[MASK]))
        return NULL;
    empty_session(self);
    memcpy(self->arrays, arrays, sizeof arrays);
    return none_if(CALL(self, start_plan(self, &options)));
}

int to_planned_session(PyObject *capsule, void *result)
{
    if (to_session(capsule, result) && !(*(session **)result)->plan)
        PyErr_SetString(PyExc_ValueError, "the plan is lost, as it could not be sorted for its new weights");
    return !PyErr_Occurred();
}

static skf_status check_length(const Py_buffer *array, Py_ssize_t bytes)
{
    return array->len == bytes ? skf_ok() : skf_fail(SKF_ERROR_ARGUMENT, "an array does not match the plan");
}

static skf_status reweigh(const session *self, const Py_buffer *weights)
{
    const void *of_block = weights->buf;
    if (of_block)
        SKF_TRY(check_length(weights, self->weight_bytes));
    return skf_plan_set_weights(self->plan, &of_block);
}

static PyObject *set_weights(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    session *self;
    Py_buffer weights;
    if (!PyArg_ParseTuple(arguments, "O&z*", to_planned_session, &self, &weights))
        return NULL;
    begin_call(self);
    const skf_status status = reweigh(self, &weights);
    const bool has_worked = end_call(self, status);
    PyBuffer_Release(status.code == SKF_OK ? &self->arrays[WEIGHTS] : &weights);
    if (status.code == SKF_OK)
        self->arrays[WEIGHTS] = weights;
    return none_if(has_worked);
}

typedef skf_status transform(const session *self, const Py_buffer *input, const Py_buffer *output);

static skf_status to_image(const session *self, const Py_buffer *values, const Py_buffer *image)
{
    const void *of_block = values->buf;
    SKF_TRY(check_length(values, 2 * self->weight_bytes));
    SKF_TRY(check_length(image, self->image_bytes));
    return skf_plan_image(self->plan, &of_block, image->buf, NULL, SKF_EVERY_RANK);
}

static skf_status to_values(const session *self, const Py_buffer *image, const Py_buffer *values)
{
    SKF_TRY(check_length(values, 2 * self->weight_bytes));
    SKF_TRY(check_length(image, self->image_bytes));
    return skf_plan_predict(self->plan, image->buf, &values->buf, 0);
}

static skf_status there_and_back(const session *self, const Py_buffer *model, const Py_buffer *image)
{
    SKF_TRY(check_length(model, self->image_bytes));
    SKF_TRY(check_length(image, self->image_bytes));
    return skf_plan_hessian(self->plan, model->buf, image->buf, SKF_EVERY_RANK);
}

static PyObject *apply(transform *direction, PyObject *arguments)
{
    session *self;
    Py_buffer input, output;
    if (!PyArg_ParseTuple(arguments, "O&y*w*", to_planned_session, &self, &input, &output))
        return NULL;
    const bool has_worked = CALL(self, direction(self, &input, &output));
    PyBuffer_Release(&input);
    PyBuffer_Release(&output);
    return none_if(has_worked);
}

static PyObject *image(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return apply(to_image, arguments);
}

static PyObject *predict(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return apply(to_values, arguments);
}

static PyObject *hessian(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return apply(there_and_back, arguments);
}

PyMethodDef plan_functions[] = {
    {"make_plan", make_plan, METH_VARARGS, NULL}, {"set_weights", set_weights, METH_VARARGS, NULL},
    {"image", image, METH_VARARGS, NULL},         {"predict", predict, METH_VARARGS, NULL},
    {"hessian", hessian, METH_VARARGS, NULL},     {0},
};
