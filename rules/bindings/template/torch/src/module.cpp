// An empty Python module. Importing it loads the library, which then registers its operators with torch.
#include <Python.h>

// mcpy defines MCPY_MODULE as the last part of the module's name.
#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

PyMODINIT_FUNC JOIN(PyInit_, MCPY_MODULE)() {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "operators"};
    return PyModuleDef_Init(&module);
}
