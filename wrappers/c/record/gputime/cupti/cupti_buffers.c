/* The buffers that CUPTI fills. These callbacks stay registered when the program's own
 * profiler takes over, and pass its buffers on, so we know when it has them all back. */
#include "cupti_state.h"

#include <sys/mman.h>

enum { SMALLEST_BUFFER = 8 << 10, LARGEST_BUFFER = 128 << 10, BUFFERS = 4096, KEPT_BUFFERS = 64 };

static struct buffer {
  int64_t lent_at; /* 0 while CUPTI does not hold it */
  uint8_t *bytes;
  size_t size;
} buffers[BUFFERS];

/* CUPTI withholds a buffer while any of its work is unfinished, which on a busy GPU is
 * until it is full. So a thread gets the size that it is likely to fill between flushes. */
static size_t next_buffer_size(int64_t now) {
  static __thread __attribute__((tls_model("initial-exec"))) struct {
    int64_t time, size;
  } last;
  int64_t size = last.size * (GB_FLUSH_PERIOD_NS / 2) / (now - last.time + 1);
  last.time = now;
  return last.size = size < SMALLEST_BUFFER ? SMALLEST_BUFFER : size > LARGEST_BUFFER ? LARGEST_BUFFER : size - size % SMALLEST_BUFFER;
}

static void unmap(struct buffer *buffer) {
  /* It is forgotten before its address can become another buffer's. */
  uint8_t *bytes = __atomic_exchange_n(&buffer->bytes, NULL, __ATOMIC_ACQ_REL);
  if (bytes) munmap(bytes, buffer->size);
  buffer->size = 0;
}

static bool make_room(struct buffer *buffer, size_t size) {
  if (buffer->size >= size) return true;
  GB_KEEP_ERRNO;
  unmap(buffer);
  uint8_t *bytes = gb_map(size, -1);
  if (bytes == MAP_FAILED) return false;
  gb_store(&buffer->bytes, bytes);
  buffer->size = size;
  return true;
}

/* Returns false if it is the client's turn. */
static bool lend_own(uint8_t **bytes, size_t *size, size_t *max_records) {
  *bytes = NULL;
  *size = *max_records = 0;
  if (!gb_load(&gb_cupti.is_ours)) return false;
  int64_t now = gb_now();
  for (struct buffer *buffer = buffers; buffer < buffers + BUFFERS; buffer++) {
    if (gb_load(&buffer->lent_at) || !gb_swap_if(&buffer->lent_at, 0, now)) continue;
    size_t wanted = next_buffer_size(now);
    if (make_room(buffer, wanted)) *bytes = buffer->bytes, *size = wanted;
    else gb_store(&buffer->lent_at, 0);
    break;
  }
  return true;
}

void gb_lend_buffer(uint8_t **bytes, size_t *size, size_t *max_records) {
  gb_request_callback *request = gb_load(&gb_cupti_client.request);
  if (lend_own(bytes, size, max_records) || !request) return;
  request(bytes, size, max_records);
  if (*bytes) gb_add(&gb_cupti_client.buffers, 1);
}

void gb_lend_buffer_v2(uint8_t **bytes, size_t *size, size_t *max_records, void *info) {
  gb_request_callback_v2 *request = gb_load(&gb_cupti_client.request_v2);
  if (lend_own(bytes, size, max_records) || !request) return;
  request(bytes, size, max_records, info);
  if (*bytes) gb_add(&gb_cupti_client.buffers, 1);
}

static void read_records(void *context, uint32_t stream, uint8_t *bytes, size_t valid) {
  GB_KEEP_ERRNO;
  struct gb_thread *thread = &gb_self;
  int level = thread->level;
  gb_set_level(thread, GB_IN_DRIVER);
  bool can_write = gb_map_workspace(thread) && gb_open_ring(thread);
  for (void *activity = NULL; valid && gb_cupti.next_record(bytes, valid, &activity) == 0;) {
    if (can_write) gb_translate_activity(thread, activity);
    else gb_add(&gb.shared->status.lost_gpu_records, 1);
  }
  size_t dropped = 0;
  if (gb_cupti.count_dropped(context, stream, &dropped) == 0 && dropped) gb_add(&gb.shared->status.lost_gpu_records, dropped);
  gb_set_level(thread, level);
}

/* Returns false for a buffer of the client's. */
static bool take_own(void *context, uint32_t stream, uint8_t *bytes, size_t valid) {
  for (struct buffer *buffer = buffers; bytes && buffer < buffers + BUFFERS; buffer++) {
    if (gb_load(&buffer->bytes) != bytes) continue;
    if (gb_load(&gb.link) == GB_LINKED) read_records(context, stream, bytes, valid);
    if (buffer >= buffers + KEPT_BUFFERS) unmap(buffer);
    /* Release pairs with the load in gb_oldest_buffer: the watermark must follow the records. */
    gb_store(&buffer->lent_at, 0);
    return true;
  }
  return false;
}

static void note_return(const uint8_t *bytes) {
  if (bytes && gb_add(&gb_cupti_client.buffers, -1) == 1) gb_reclaim_cupti_later();
}

void gb_take_buffer(void *context, uint32_t stream, uint8_t *bytes, size_t size, size_t valid) {
  gb_complete_callback *complete = gb_load(&gb_cupti_client.complete);
  if (take_own(context, stream, bytes, valid) || !complete) return;
  complete(context, stream, bytes, size, valid);
  note_return(bytes);
}

void gb_take_buffer_v2(uint8_t *bytes, size_t size, size_t valid, void *info) {
  gb_complete_callback_v2 *complete = gb_load(&gb_cupti_client.complete_v2);
  if (take_own(NULL, 0, bytes, valid) || !complete) return;
  complete(bytes, size, valid, info);
  note_return(bytes);
}

int64_t gb_oldest_buffer(int64_t now) {
  for (const struct buffer *buffer = buffers; buffer < buffers + BUFFERS; buffer++) {
    int64_t lent_at = gb_load(&buffer->lent_at);
    if (lent_at && lent_at < now) now = lent_at;
  }
  return now;
}
