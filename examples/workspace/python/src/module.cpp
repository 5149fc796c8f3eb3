#include <Python.h>

#include "squares.h"

static PyObject* sum(PyObject*, PyObject* arguments) {
    unsigned n = 0;
    if (!PyArg_ParseTuple(arguments, "I", &n)) return nullptr;
    const auto result = sum_of_squares(n);
    if (!result) return PyErr_Format(PyExc_RuntimeError, "there is no CUDA device");
    return PyLong_FromUnsignedLongLong(*result);
}

static PyMethodDef methods[] = {{"sum", sum, METH_VARARGS, "The sum of the first n squares."}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "squares", nullptr, -1, methods};

PyMODINIT_FUNC PyInit_squares() { return PyModule_Create(&definition); }
