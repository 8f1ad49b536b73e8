/* What the library tells the collector of Python. The Go types in
 * internal/symbols/python are generated from this file. */
#ifndef GB_PYTHON_SHARED_H
#define GB_PYTHON_SHARED_H

#include "shared.h"

enum {
  GB_PYTHON_FIRST_MINOR = 9,
  GB_PYTHON_LAST_MINOR = 15,

  GB_PYTHON_MAX_FRAMES = 512,
  /* From 3.12, each call of the eval loop adds a frame that runs no code. */
  GB_PYTHON_MAX_LINKS = 2 * GB_PYTHON_MAX_FRAMES + 2,
  GB_PYTHON_MAX_TEXT = 4096, /* characters */
  GB_PYTHON_MAX_LINE_TABLE = 4 << 20,
  GB_PYTHON_CODE_BITS = 13,
  GB_PYTHON_MAX_CODES = 1 << GB_PYTHON_CODE_BITS,
  GB_PYTHON_STACK_BITS = 15,
  GB_PYTHON_MAX_STACKS = 1 << (GB_PYTHON_STACK_BITS - 1),
  /* A token is this bit and a stack's number, which belongs to one thread. */
  GB_PYTHON_HOLDS_GIL = 1 << 16,
};

/* What all supported versions agree on. */
enum {
  GB_PYTHON_ENTRY_OWNER = 3,  /* the least owner of a frame that runs no code */
  GB_PYTHON_POINTER_TAGS = 3, /* low bits of a frame's reference to its code */
  GB_PYTHON_COPIES_DATA = 8,  /* in a code object's array of copies */
  GB_PYTHON_GIL_LOCKED = 8,   /* after the GIL's holder */
  GB_PYTHON_TYPE_SIZE = 24,   /* tp_basicsize, after object_type */
  /* In a string's state, after text_kind_bit. */
  GB_PYTHON_KIND_MASK = 7,
  GB_PYTHON_COMPACT = 8,
  GB_PYTHON_ASCII = 16,
};

/* Offsets in the interpreter's structures. Those with a range of versions are 0
 * outside it. */
struct gb_python_layout {
  int32_t minor;
  int32_t runtime_finalizing, runtime_interpreters;
  int32_t runtime_gil;                          /* to 3.11 */
  int32_t interpreter_gil;                      /* from 3.12; a pointer */
  int32_t interpreter_next, interpreter_states; /* from 3.15 */
  int32_t gil_holder, gil_size;
  int32_t state_interpreter, state_thread;
  int32_t state_frame;                  /* in 3.11 and 3.12, points to a cframe */
  int32_t state_next, state_base_frame; /* from 3.15 */
  int32_t cframe_frame, cframe_previous;
  int32_t frame_previous, frame_code;
  int32_t frame_position; /* an index to 3.10, then a pointer */
  int32_t frame_entry;    /* is_entry in 3.11, then owner */
  int32_t frame_copy;     /* free-threaded, from 3.14: which of code_copies it runs */
  int32_t frame_extent;   /* covers the fields above */
  int32_t code_name, code_file, code_lines, code_first_line;
  int32_t code_version; /* from 3.12 */
  int32_t code_copies;
  int32_t code_size; /* from 3.11, the instructions follow */
  int32_t object_type;
  int32_t bytes_size, bytes_data;
  int32_t text_length, text_state, text_kind_bit, text_ascii_data, text_wide_data;
};

/* Lies in gb_shared.python. */
struct gb_python_process {
  uint64_t code_type; /* PyCode_Type; the rest is valid once this is set */
  uint64_t runtime;   /* _PyRuntime */
  uint64_t first_gil; /* subinterpreters may have others */
  uint32_t version;   /* as PY_VERSION_HEX; 0 if older than 3.9 */
  uint32_t supported;
  struct gb_python_layout layout;
};

/* Lies in gb_thread_slot.python. */
struct gb_python_thread {
  uint64_t state; /* its PyThreadState when last seen */
  uint64_t id;    /* its pthread_t */
};

enum gb_python_part {
  GB_PYTHON_NAME,
  GB_PYTHON_FILE,
  GB_PYTHON_FOLDER, /* the working directory */
  GB_PYTHON_LINES,
  GB_PYTHON_CODE,  /* defines `number` from the four parts above; value is the first line */
  GB_PYTHON_STACK, /* defines `number` from gb_python_links; value is 1 if there were more */
};

/* Followed by `length` bytes. A part of a code object may come in pieces, and
 * then value is the piece's offset. Defining a number again replaces it. */
struct gb_python_record {
  struct gb_header header;
  uint8_t part;
  uint8_t width; /* of a character, in bytes */
  uint16_t number;
  uint32_t length;
  int32_t value;
};

enum { GB_PYTHON_NO_CODE = 0xffff };

/* One frame of a thread's chain, which goes outward. */
struct gb_python_link {
  uint16_t code;
  uint16_t entry; /* 1 for the outermost frame of one call of the eval loop */
  int32_t offset;    /* of the instruction, in bytes */
};

#endif
