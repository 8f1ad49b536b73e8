/* A worker thread hands buffers back: full ones when their work has ended, and the rest when flushed. */
#include "cupti.h"

static int64_t finish_time(const struct buffer *buffer) {
  return LIST_EMPTY(&buffer->tickets) ? buffer->last_end : NOT_KNOWN;
}

static void erase_unfinished_times(struct buffer *buffer, int64_t now) {
  struct ticket *ticket;
  LIST_FOREACH(ticket, &buffer->tickets, link) ticket->buffer = NULL;
  for (CUpti_Activity *record = NULL; !cuptiActivityGetNextRecord(buffer->bytes, buffer->used, &record);) {
    uint64_t *times = record_times(record);
    if ((int64_t)times[1] - cupti.clock_offset > now) times[0] = times[1] = 0;
  }
}

/* Delivers what is due, letting go of the lock to do so. It returns when to look again. */
static int64_t deliver(bool flush, bool force) {
  struct buffers due = TAILQ_HEAD_INITIALIZER(due);
  int64_t now = now_ns(), again = NOT_KNOWN;
  for (struct buffer *buffer = TAILQ_FIRST(&cupti.buffers), *next; buffer; buffer = next) {
    next = TAILQ_NEXT(buffer, link);
    bool finished = finish_time(buffer) <= now;
    if (force || (finished && (flush || buffer->full))) {
      if (!finished) erase_unfinished_times(buffer, now);
      buffer_close(buffer);
      TAILQ_REMOVE(&cupti.buffers, buffer, link);
      TAILQ_INSERT_TAIL(&due, buffer, link);
    } else if (buffer->full) {
      again = MIN(again, finish_time(buffer));
    }
  }
  if (TAILQ_EMPTY(&due)) return again;
  CUpti_BuffersCallbackCompleteFunc complete = cupti.complete;
  pthread_mutex_unlock(&cupti.lock);
  for (struct buffer *buffer = TAILQ_FIRST(&due), *next; buffer; buffer = next) {
    next = TAILQ_NEXT(buffer, link);
    complete(NULL, 0, buffer->bytes, buffer->size, buffer->used);
    free(buffer);
  }
  pthread_mutex_lock(&cupti.lock);
  return now;
}

static void serve_flush(void) {
  uint64_t asked = cupti.flushes_asked;
  bool force = cupti.force;
  cupti.force = false;
  int64_t start = now_ns();
  record_overhead(CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH, start, now_ns(), 0);
  deliver(true, force);
  cupti.flushes_done = asked;
  pthread_cond_broadcast(&cupti.flushed);
}

void *deliver_buffers(void *unused UNUSED) {
  pthread_mutex_lock(&cupti.lock);
  cupti.worker = pthread_self();
  for (;;) {
    if (cupti.flushes_done < cupti.flushes_asked) serve_flush();
    int64_t again = deliver(false, false);
    if (cupti.flushes_done == cupti.flushes_asked && again > now_ns())
      cond_wait_until(&cupti.work_arrived, &cupti.lock, again);
  }
  return NULL;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  /* The worker cannot wait for itself, and a forked child has none. */
  if (cupti.forked || pthread_equal(pthread_self(), cupti.worker)) return CUPTI_ERROR_INVALID_OPERATION;
  pthread_mutex_lock(&cupti.lock);
  CUptiResult result = cupti.complete ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
  if (!result) {
    cupti.force |= flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
    uint64_t mine = ++cupti.flushes_asked;
    pthread_cond_signal(&cupti.work_arrived);
    while (cupti.flushes_done < mine) pthread_cond_wait(&cupti.flushed, &cupti.lock);
  }
  pthread_mutex_unlock(&cupti.lock);
  return result;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record) {
  if (!buffer || !record) return CUPTI_ERROR_INVALID_PARAMETER;
  uint8_t *next = *record ? (uint8_t *)*record + record_size((*record)->kind) : buffer;
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  if (!record_size(((CUpti_Activity *)next)->kind)) return CUPTI_ERROR_INVALID_KIND;
  *record = (CUpti_Activity *)next;
  return CUPTI_SUCCESS;
}
