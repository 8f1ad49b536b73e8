/* Collectives that wait for other processes. With GPUBLAME_SIM_JOB=COUNT:FILE, the nth kernel named
 * nccl* of each of COUNT processes ends its duration after the last of them has started. */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

enum { SLOTS = 4096, POLL = 50 * MICROSECOND };

/* Both only grow, so a slot is used again without being cleared. */
struct slot {
  _Atomic int64_t arrivals, latest_start;
};

static struct {
  struct slot *slots; /* in the file */
  int64_t ranks, joined, ended;
  struct work *first, *last; /* those that wait, in order */
  pthread_cond_t arrived;
  bool was_asked;
} job;

static void *end_collectives(void *unused UNUSED) {
  pthread_mutex_lock(&driver.lock);
  for (;;) {
    struct work *work = job.first;
    struct slot *slot = &job.slots[job.ended % SLOTS];
    if (!work || slot->arrivals < job.ranks * (job.ended / SLOTS + 1)) {
      cond_wait_until(&job.arrived, &driver.lock, work ? now_ns() + POLL : NOT_KNOWN);
      continue;
    }
    job.first = work->next_ready;
    job.ended++;
    int64_t end = slot->latest_start + work->operation.duration;
    if (work->ticket) driver.observer->timed(work->ticket, work->start, end);
    work_finish(work, end);
  }
  return NULL;
}

static void open_job(void) {
  char *path, *setting = getenv("GPUBLAME_SIM_JOB");
  if (!setting) return;
  job.ranks = strtol(setting, &path, 10);
  int file = job.ranks > 0 && *path == ':' ? open(path + 1, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
  size_t size = SLOTS * sizeof *job.slots;
  job.slots = file < 0 || ftruncate(file, size) ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  monotonic_cond_init(&job.arrived);
  if (job.slots == MAP_FAILED || !start_thread(end_collectives, "sim-collectives")) {
    fprintf(stderr, "gpublame's simulation: GPUBLAME_SIM_JOB=%s must be COUNT:FILE, with a file that can be written\n", setting);
    exit(1);
  }
  close(file);
}

/* Returns false for a kernel that waits for no other process. */
bool collective_join(struct work *work) {
  if (strncmp(work->operation.kernel.name, "nccl", strlen("nccl"))) return false;
  if (!job.was_asked) open_job();
  job.was_asked = true;
  if (!job.slots) return false;
  /* The start is there before the arrival that lets another process read it. */
  struct slot *slot = &job.slots[job.joined++ % SLOTS];
  for (int64_t seen = slot->latest_start; seen < work->start && !atomic_compare_exchange_weak(&slot->latest_start, &seen, work->start);) {}
  slot->arrivals++;
  work->next_ready = NULL;
  *(job.first ? &job.last->next_ready : &job.first) = work_retain(work);
  job.last = work;
  pthread_cond_signal(&job.arrived);
  return true;
}
