/* A program with Python inside it, whose own frames lie between Python's. */
#include <Python.h>
#include <sim_program.h>

SITE PyObject *host_callback(PyObject *self, PyObject *function) {
  (void)self;
  PyObject *result = PyObject_CallNoArgs(function);
  Py_XDECREF(result);
  return result ? PyLong_FromLong(0) : NULL;
}

SITE int host_script(void) {
  static PyMethodDef method = {"call", host_callback, METH_O, NULL};
  PyObject_SetAttrString(PyImport_AddModule("__main__"), "call", PyCFunction_New(&method, NULL));
  return PyRun_SimpleString("import gpu\ndef inner(): gpu.launch()\ndef outer(): call(inner)\nouter()\n") != 0;
}

int main(void) {
  Py_Initialize();
  int failed = host_script();
  return Py_FinalizeEx() != 0 || failed;
}
