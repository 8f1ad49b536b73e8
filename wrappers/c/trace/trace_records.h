/* What the tracing library writes to the rings. The Go side's types are generated
 * from this file, which must follow shared.h. */
#ifndef GB_TRACE_RECORDS_H
#define GB_TRACE_RECORDS_H

enum gb_trace_record_kind { GB_RECORD_ENTER = 64, GB_RECORD_LEAVE, GB_RECORD_IMAGE };

enum {
  GB_ENTER_MISSING = 1,  /* no library has the function */
  GB_ENTER_ON_STACK = 2, /* the thread's own, so that frames can be compared */
};

/* Followed by the arguments, packed, and by a piece for each input that is followed. */
struct gb_enter_record {
  struct gb_header header;
  uint16_t function, flags;
  int64_t start;
  uint64_t frame;
};

/* Followed by the result and, after success, by a piece for each output. */
struct gb_leave_record {
  struct gb_header header;
  uint32_t reserved;
  int64_t end;
  uint64_t frame;
  uint64_t digest; /* of what the call brought to the host, or 0 */
};

/* A piece is what a pointer led to: 16 bits of length and flags, then the bytes. */
enum {
  GB_PIECE_LENGTH = 0x1fff,
  GB_PIECE_UNREAD = 0x2000,
  GB_PIECE_CUT = 0x4000,
  GB_PIECE_WIDE = 0x8000,
};

enum { GB_MAX_TEXT = 1024, GB_MAX_ELEMENTS = 8 };

/* Followed by the next bytes of the module that the thread's next call loads. */
struct gb_image_record {
  struct gb_header header;
  uint32_t length;
  uint64_t offset, size;
};

#endif
