// Puts ASCII text straight into a ring of ring.py. A `write` in Python would make each `print` six times slower.

#include <Python.h>
#include <stdint.h>

typedef struct {
    uint64_t written;
    uint64_t read;
    char bytes[];
} Ring;

// `state` has the arguments of `writer`.
static PyObject *write_text(PyObject *state, PyObject *text) {
    const Py_buffer *shared = PyMemoryView_GET_BUFFER(PyTuple_GET_ITEM(state, 0));
    const int is_open = PyList_GET_SIZE(PyTuple_GET_ITEM(state, 1)) > 0;
    if (is_open && PyUnicode_CheckExact(text) && PyUnicode_IS_ASCII(text)) {
        Ring *ring = shared->buf;
        const uint64_t size = shared->len - sizeof(Ring);
        const uint64_t length = PyUnicode_GET_LENGTH(text);
        const uint64_t end = ring->written + length;
        const uint64_t at = ring->written % size;
        if (at + length <= size && end - __atomic_load_n(&ring->read, __ATOMIC_ACQUIRE) <= size) {
            memcpy(ring->bytes + at, PyUnicode_DATA(text), length);
            __atomic_store_n(&ring->written, end, __ATOMIC_RELEASE);
            return PyLong_FromUnsignedLongLong(length);
        }
    }
    return PyObject_CallOneArg(PyTuple_GET_ITEM(state, 2), text);
}

static PyMethodDef write_definition = {"write", write_text, METH_O, NULL};

// writer(shared, is_open, otherwise). See _ring_text.pyi.
static PyObject *writer(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *shared, *is_open, *otherwise;
    if (!PyArg_ParseTuple(arguments, "O!O!O", &PyMemoryView_Type, &shared, &PyList_Type, &is_open, &otherwise)) {
        return NULL;
    }
    return PyCFunction_New(&write_definition, arguments);
}

static PyMethodDef functions[] = {{"writer", writer, METH_VARARGS, NULL}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_ring_text", .m_methods = functions};

PyMODINIT_FUNC PyInit__ring_text(void) {
    return PyModuleDef_Init(&module);
}
