/* Digests of the bytes that copies bring to the host, so that runs can be compared. */
#include "trace.h"

static uint64_t mix(uint64_t state, uint64_t word) {
  state = (state ^ word) * GB_HASH_FACTOR;
  return state ^ state >> 29;
}

/* Each step can be undone, so a change in one word always changes the digest. */
static uint64_t add_bytes(uint64_t digest, const uint8_t *bytes, uint64_t size) {
  enum { LANES = 4 }; /* whose multiplications overlap */
  uint64_t a = 0, b = 0, c = 0, d = 0;
  for (; size >= 8 * LANES; size -= 8 * LANES, bytes += 8 * LANES) {
    a = mix(a + 1, gb_field64(bytes, 0));
    b = mix(b + 1, gb_field64(bytes, 8));
    c = mix(c + 1, gb_field64(bytes, 16));
    d = mix(d + 1, gb_field64(bytes, 24));
  }
  digest = mix(mix(mix(mix(digest, a), b), c), d);
  while (size--) digest = mix(digest + 1, *bytes++);
  return digest;
}

static uint64_t digest_of(const struct gb_rows *rows) {
  uint64_t digest = 1;
  for (uint64_t z = 0; z < rows->depth; z++) {
    const uint8_t *slice = (const uint8_t *)rows->first + z * rows->slice_pitch;
    for (uint64_t y = 0; y < rows->height; y++) {
      if (!gb_is_readable(slice + y * rows->pitch, rows->width)) return 0;
      digest = add_bytes(digest, slice + y * rows->pitch, rows->width);
    }
  }
  return digest ? digest : 1;
}

/* A captured copy has not happened. The legacy stream cannot capture. */
static bool is_capturing(uint64_t stream) {
  int (*ask)(uint64_t, int *) = gb_symbol_target(GB_F_cuStreamIsCapturing), status = 0;
  return stream != GB_LEGACY_STREAM && ask && ask(stream, &status) == 0 && status != 0;
}

void gb_trace_copied(struct gb_traced *call, const struct gb_rows *rows, uint64_t stream) {
  if (!call->function || !rows->first || !rows->width || !gb_settings()->takes_digests) return;
  call->end = gb_now();
  GB_KEEP_ERRNO;
  if (!gb_begin_writing()) return;
  unsigned type = gb_memory_type((void *)rows->first);
  if (type <= GB_CUDAS_HOST_MEMORY && !(stream && is_capturing(stream))) {
    /* A copy to pageable memory blocks, whatever it is called. */
    if (!stream || type == GB_NOT_CUDAS) {
      call->digest = digest_of(rows);
    } else {
      gb_traced_self.copy = *rows;
      gb_traced_self.copy_stream = stream;
    }
  }
  gb_end_writing();
}

void gb_trace_synchronized(struct gb_traced *call, uint64_t stream) {
  if (!call->function || call->copy_stream != stream) return;
  call->end = gb_now();
  GB_KEEP_ERRNO;
  call->digest = digest_of(&gb_traced_self.copy);
}
