/* Puts skyfold._core together. */
#include "core.h"

extern PyMethodDef session_functions[], plan_functions[], settings_functions[], imager_functions[],
    array_functions[], device_functions[], solar_functions[];

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "skyfold._core",
                                 .m_methods = session_functions};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
#ifdef OPEN_MPI
    const int open_mpi = 1;
#else
    const int open_mpi = 0;
#endif
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        (PyModule_AddFunctions(module, plan_functions) || PyModule_AddFunctions(module, settings_functions) ||
         PyModule_AddFunctions(module, imager_functions) || PyModule_AddFunctions(module, array_functions) ||
         PyModule_AddFunctions(module, device_functions) || PyModule_AddFunctions(module, solar_functions) ||
         PyModule_AddStringConstant(module, "VERSION", SKF_VERSION) ||
         PyModule_AddIntConstant(module, "OPEN_MPI", open_mpi) ||
         PyModule_AddIntConstant(module, "MAX_PIXELS", SKF_MAX_PIXELS) ||
         PyModule_AddIntConstant(module, "MAX_THREADS", SKF_MAX_THREADS)))
        Py_CLEAR(module);
    return module;
}
