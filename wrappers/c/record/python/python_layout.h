/* The layouts of the supported versions of CPython. A test compares them with
 * the interpreters' own headers. */
#ifndef GB_PYTHON_LAYOUT_H
#define GB_PYTHON_LAYOUT_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "python_shared.h"

enum { GB_PYTHON_FIELDS = sizeof(struct gb_python_layout) / sizeof(int32_t) };

#define FIELD(name) [offsetof(struct gb_python_layout, name) / sizeof(int32_t)]
/* The interpreter tells the offset itself, in this word of _Py_DebugOffsets. */
#define T(word) (-(word))

static const int16_t gb_python_offsets[GB_PYTHON_FIELDS][GB_PYTHON_LAST_MINOR - GB_PYTHON_FIRST_MINOR + 1] = {
    FIELD(minor)                = {  9,  10,  11,  12,    13,    14,    15},
    FIELD(runtime_finalizing)   = { 16,  16,  24,  24,  T(4),  T(4),  T(4)},
    FIELD(runtime_interpreters) = { 32,  32,  40,  40,  T(5),  T(5),  T(5)},
    FIELD(runtime_gil)          = {352, 352, 360,   0,     0,     0,     0},
    FIELD(interpreter_gil)      = {  0,   0,   0, 384, T(14), T(15), T(15)},
    FIELD(interpreter_next)     = {  0,   0,   0,   0,     0,     0,  T(8)},
    FIELD(interpreter_states)   = {  0,   0,   0,   0,     0,     0,  T(9)},
    FIELD(gil_holder)           = {  8,   8,   8,   8, T(18), T(19), T(19)},
    FIELD(state_interpreter)    = { 16,  16,  16,  16, T(22), T(25), T(25)},
    FIELD(state_thread)         = {176, 176, 152, 136, T(24), T(27), T(30)},
    FIELD(state_frame)          = { 24,  24,  56,  56, T(23), T(26), T(26)},
    FIELD(state_next)           = {  0,   0,   0,   0,     0,     0, T(24)},
    FIELD(state_base_frame)     = {  0,   0,   0,   0,     0,     0, T(27)},
    FIELD(cframe_frame)         = {  0,   0,   8,   0,     0,     0,     0},
    FIELD(cframe_previous)      = {  0,   0,  16,   8,     0,     0,     0},
    FIELD(frame_previous)       = { 24,  24,  48,   8, T(29), T(32), T(40)},
    FIELD(frame_code)           = { 32,  32,  32,   0, T(30), T(33), T(41)},
    FIELD(frame_position)       = {104,  96,  56,  56, T(31), T(34), T(42)},
    FIELD(frame_entry)          = {  0,   0,  68,  70, T(33), T(36), T(44)},
    FIELD(frame_copy)           = {  0,   0,   0,   0,     0, T(38), T(46)},
    FIELD(frame_extent)         = {108, 100,  72,  72, T(32), T(35), T(43)},
    FIELD(code_name)            = {112, 112, 128, 128, T(37), T(42), T(50)},
    FIELD(code_file)            = {104, 104, 112, 112, T(35), T(40), T(48)},
    FIELD(code_lines)           = {120, 120, 136, 136, T(38), T(43), T(51)},
    FIELD(code_first_line)      = { 40,  40,  72,  68, T(39), T(44), T(52)},
    FIELD(code_copies)          = {  0,   0,   0,   0,     0, T(49), T(57)},
    FIELD(code_size)            = {176, 176, 184, 192, T(43), T(48), T(56)},
    FIELD(object_type)          = {  8,   8,   8,   8, T(45), T(51), T(59)},
    FIELD(bytes_size)           = { 16,  16,  16,  16, T(65), T(75), T(87)},
    FIELD(bytes_data)           = { 32,  32,  32,  32, T(66), T(76), T(88)},
    FIELD(text_length)          = { 16,  16,  16,  16, T(69), T(79), T(91)},
    FIELD(text_state)           = { 32,  32,  32,  32, T(68), T(78), T(90)},
    FIELD(text_ascii_data)      = { 48,  48,  48,  40, T(70), T(80), T(92)},
};

#undef FIELD
#undef T

/* Returns false unless the layout is known. Version is as PY_VERSION_HEX. */
static inline bool gb_python_layout(uint32_t version, const uint64_t *runtime, const char *code_type, struct gb_python_layout *layout) {
  enum { RELEASE_CANDIDATE = 0xc, FREE_THREADED_WORD = 2 };
  int minor = version >> 16 & 0xff;
  if (version >> 24 != 3 || minor < GB_PYTHON_FIRST_MINOR || minor > GB_PYTHON_LAST_MINOR) return false;
  if ((version >> 4 & 0xf) < RELEASE_CANDIDATE || (minor >= 13 && memcmp(runtime, "xdebugpy", 8) != 0)) return false;
  int32_t fields[GB_PYTHON_FIELDS];
  for (int i = 0; i < GB_PYTHON_FIELDS; i++) {
    int entry = gb_python_offsets[i][minor - GB_PYTHON_FIRST_MINOR];
    fields[i] = entry < 0 ? (int32_t)runtime[-entry] : entry;
  }
  memcpy(layout, fields, sizeof *layout);

  /* It is told as an offset in the interpreter, and so is the GIL that it lies in. */
  if (minor >= 13) layout->gil_holder -= runtime[minor == 13 ? 15 : 16];
  layout->gil_size = layout->gil_holder + 24 + 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t));
  if (minor >= 12) layout->code_version = layout->code_first_line + 24;
  layout->text_kind_bit = minor >= 14 && runtime[FREE_THREADED_WORD] ? 8 : 2;
  layout->text_wide_data = layout->text_ascii_data + (minor >= 12 ? 16 : 24);

  /* A fork of CPython, or a build with larger objects, fails one of these. */
  if (layout->object_type < 8 || layout->object_type > 64 || layout->bytes_data != layout->object_type + 24) return false;
  return *(const int64_t *)(code_type + layout->object_type + GB_PYTHON_TYPE_SIZE) == layout->code_size;
}

#endif
