/* The library's Python reader with nothing around it, for Python to call. */
#include "library.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct gb_state gb;
__thread struct gb_thread gb_self;

long records, nanoseconds, taken, with_frames;

void *gb_reserve(struct gb_thread *thread, enum gb_record_kind kind, size_t size) {
  struct gb_header *header = (struct gb_header *)thread->chunk->data;
  *header = (struct gb_header){kind, size};
  return header;
}

void gb_each_object(gb_visitor *visit, void *data) { dl_iterate_phdr(visit, data); }

void gb_commit(struct gb_thread *thread, const struct gb_header *record) {
  (void)thread, (void)record;
  records++;
}

static struct gb_thread thread;

void prepare(void) {
  gb.shared = calloc(1, sizeof *gb.shared);
  thread = (struct gb_thread){.slot = gb.shared->threads, .chunk = gb.shared->chunks, .workspace = calloc(1, sizeof *thread.workspace)};
  gb_find_python();
}

void take(bool interrupted) {
  int64_t before = gb_now(), start = gb_now();
  uint32_t token = gb_python_stack(&thread, interrupted);
  nanoseconds += gb_now() - start - (start - before);
  taken++;
  with_frames += token % GB_PYTHON_HOLDS_GIL != 0;
}

/* Hands over what the collector would find in the shared memory, and waits. */
void block(void) {
  take(false);
  if (write(1, gb.shared->python, sizeof gb.shared->python) > 0 && write(1, thread.slot->python, sizeof thread.slot->python) > 0) pause();
}

static timer_t timer;

/* The pause starts when a sample ends, so that the program gets on at any speed. */
static void on_tick(int signal) {
  (void)signal;
  GB_KEEP_ERRNO;
  take(true);
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 10000 + taken * 7 % 5000}}, NULL);
}

void start_ticking(void) {
  sigaction(SIGURG, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, ._sigev_un._tid = syscall(SYS_gettid)};
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  raise(SIGURG);
}
