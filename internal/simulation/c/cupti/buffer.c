/* Each thread fills a buffer of its own, which it asks the client for when it first has a record. */
#include "cupti.h"

static __thread struct buffer *current;

void buffer_close(struct buffer *buffer) {
  if (buffer->current) *buffer->current = NULL;
  buffer->current = NULL;
}

void buffer_thread_exited(void *unused UNUSED) {
  if (cupti.forked) return;
  pthread_mutex_lock(&cupti.lock);
  if (current) buffer_close(current);
  pthread_mutex_unlock(&cupti.lock);
}

static bool has_room(size_t size) { return current && current->records_left && current->size - current->used >= size; }

static void replace_buffer(size_t needed) {
  if (current) {
    current->full = true;
    buffer_close(current);
    pthread_cond_signal(&cupti.work_arrived);
  }
  if (!cupti.request) return;
  uint8_t *bytes = NULL;
  size_t size = 0, max_records = 0;
  int64_t start = now_ns();
  cupti.request(&bytes, &size, &max_records);
  if (!bytes) return;
  current = NEW(struct buffer, .bytes = bytes, .size = size, .records_left = max_records ?: SIZE_MAX, .current = &current);
  TAILQ_INSERT_TAIL(&cupti.buffers, current, link);
  pthread_setspecific(cupti.thread_exit, &current);
  if (max_records != 1 && has_room(needed + sizeof(CUpti_ActivityOverhead3)))
    record_overhead(CUPTI_ACTIVITY_OVERHEAD_ACTIVITY_BUFFER_REQUEST, start, now_ns(), 0);
}

static void stamp(struct buffer *buffer, CUpti_Activity *record, int64_t start, int64_t end) {
  uint64_t *times = record_times(record);
  times[0] = start + cupti.clock_offset;
  times[1] = end + cupti.clock_offset;
  buffer->last_end = MAX(buffer->last_end, end);
}

/* Copies a record into this thread's buffer. It returns a ticket if end is NOT_KNOWN. */
struct ticket *buffer_place(const void *record, int64_t start, int64_t end) {
  size_t size = record_size(((const CUpti_Activity *)record)->kind);
  bool unlucky = cupti.drop_every && ++cupti.placed % cupti.drop_every == 0;
  if (!unlucky && !has_room(size)) replace_buffer(size);
  if (unlucky || !has_room(size)) {
    cupti.dropped++;
    return NULL;
  }
  CUpti_Activity *placed = memcpy(current->bytes + current->used, record, size);
  current->used += size;
  current->records_left--;
  if (end != NOT_KNOWN) {
    stamp(current, placed, start, end);
    return NULL;
  }
  struct ticket *ticket = NEW(struct ticket, .buffer = current, .record = placed);
  LIST_INSERT_HEAD(&current->tickets, ticket, link);
  return ticket;
}

void buffer_fill_in(void *given, int64_t start, int64_t end) {
  struct ticket *ticket = given;
  pthread_mutex_lock(&cupti.lock);
  if (ticket->buffer) {
    stamp(ticket->buffer, ticket->record, start, end);
    LIST_REMOVE(ticket, link);
    if (ticket->buffer->full && LIST_EMPTY(&ticket->buffer->tickets)) pthread_cond_signal(&cupti.work_arrived);
  }
  pthread_mutex_unlock(&cupti.lock);
  free(ticket);
}
