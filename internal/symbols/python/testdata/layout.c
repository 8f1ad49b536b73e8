/* Compares the library's layout with an interpreter's own headers. Python calls
 * check(), which prints each difference. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>

#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "python_layout.h"

#define SAME(got, want) \
  if ((long)(got) != (long)(want)) printf("%s is %ld, want %ld\n", #got, (long)(got), (long)(want))
#define AT(name, type, field) want.name = offsetof(type, field)

static unsigned state_of(PyASCIIObject text) { return *(unsigned *)((char *)&text + offsetof(PyASCIIObject, state)); }

static struct gb_python_layout from_headers(void) {
  struct gb_python_layout want = {.minor = PY_MINOR_VERSION};
  AT(runtime_finalizing, _PyRuntimeState, _finalizing);
  AT(runtime_interpreters, _PyRuntimeState, interpreters.head);
  AT(gil_holder, struct _gil_runtime_state, last_holder);
  want.gil_size = sizeof(struct _gil_runtime_state);
  AT(state_interpreter, PyThreadState, interp);
  AT(state_thread, PyThreadState, thread_id);
  AT(code_file, PyCodeObject, co_filename);
  AT(code_first_line, PyCodeObject, co_firstlineno);
  AT(object_type, PyObject, ob_type);
  AT(bytes_size, PyVarObject, ob_size);
  AT(bytes_data, PyBytesObject, ob_sval);
  AT(text_length, PyASCIIObject, length);
  AT(text_state, PyASCIIObject, state);
  want.text_kind_bit = __builtin_ctz(state_of((PyASCIIObject){.state.kind = 1}));
  want.text_ascii_data = sizeof(PyASCIIObject);
  AT(text_wide_data, PyUnicodeObject, data);

#if PY_MINOR_VERSION == 9
  AT(code_lines, PyCodeObject, co_lnotab);
#else
  AT(code_lines, PyCodeObject, co_linetable);
#endif

#if PY_MINOR_VERSION <= 10
  AT(state_frame, PyThreadState, frame);
  AT(frame_previous, PyFrameObject, f_back);
  AT(frame_code, PyFrameObject, f_code);
  AT(frame_position, PyFrameObject, f_lasti);
  want.frame_extent = want.frame_position + sizeof(int);
  AT(code_name, PyCodeObject, co_name);
  want.code_size = sizeof(PyCodeObject);
#else
  AT(frame_previous, _PyInterpreterFrame, previous);
  AT(frame_extent, _PyInterpreterFrame, localsplus);
  AT(code_name, PyCodeObject, co_qualname);
  AT(code_size, PyCodeObject, co_code_adaptive);
#endif

#if PY_MINOR_VERSION <= 11
  AT(runtime_gil, _PyRuntimeState, ceval.gil);
#else
  AT(interpreter_gil, PyInterpreterState, ceval.gil);
  AT(frame_entry, _PyInterpreterFrame, owner);
  AT(code_version, PyCodeObject, co_version);
  SAME(GB_PYTHON_ENTRY_OWNER, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#endif

#if PY_MINOR_VERSION == 11
  AT(frame_entry, _PyInterpreterFrame, is_entry);
#endif

#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
  AT(state_frame, PyThreadState, cframe);
  AT(cframe_frame, _PyCFrame, current_frame);
  AT(cframe_previous, _PyCFrame, previous);
  AT(frame_code, _PyInterpreterFrame, f_code);
  AT(frame_position, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
  AT(state_frame, PyThreadState, current_frame);
  AT(frame_code, _PyInterpreterFrame, f_executable);
  AT(frame_position, _PyInterpreterFrame, instr_ptr);
#endif

#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
  AT(frame_copy, _PyInterpreterFrame, tlbc_index);
  AT(code_copies, PyCodeObject, co_tlbc);
  SAME(GB_PYTHON_COPIES_DATA, offsetof(_PyCodeArray, entries));
#endif

#if PY_MINOR_VERSION >= 15
  AT(interpreter_next, PyInterpreterState, next);
  AT(interpreter_states, PyInterpreterState, threads.head);
  AT(state_next, PyThreadState, next);
  AT(state_base_frame, PyThreadState, base_frame);
#endif
  return want;
}

void check(void) {
  struct gb_python_layout got, want = from_headers();
  SAME(gb_python_layout(PY_VERSION_HEX, (const uint64_t *)&_PyRuntime, (const char *)&PyCode_Type, &got), true);
  for (int i = 0; i < GB_PYTHON_FIELDS; i++)
    if (((int32_t *)&got)[i] != ((int32_t *)&want)[i]) printf("field %d is %d, want %d\n", i, ((int32_t *)&got)[i], ((int32_t *)&want)[i]);
  SAME(GB_PYTHON_GIL_LOCKED, offsetof(struct _gil_runtime_state, locked) - want.gil_holder);
  SAME(GB_PYTHON_TYPE_SIZE, offsetof(PyTypeObject, tp_basicsize) - want.object_type);
  SAME(GB_PYTHON_KIND_MASK, state_of((PyASCIIObject){.state.kind = 7}) >> want.text_kind_bit);
  SAME(GB_PYTHON_COMPACT, state_of((PyASCIIObject){.state.compact = 1}) >> want.text_kind_bit);
  SAME(GB_PYTHON_ASCII, state_of((PyASCIIObject){.state.ascii = 1}) >> want.text_kind_bit);
  SAME(want.text_wide_data, sizeof(PyCompactUnicodeObject));
  printf("checked\n");
}
