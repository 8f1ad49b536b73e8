/* The schedule: when each piece of work starts and ends, and how the host waits for it. */
#include "driver.h"

/* A sleep overshoots by about this much, so the last part of a wait is a spin. */
enum { SPIN = 250 * MICROSECOND };

struct work *work_new(const struct operation *operation, int device, int64_t now) {
  int64_t latency = operation->kind == MARK ? 0 : driver.timing.launch;
  return NEW(struct work, .references = 1, .start = now + latency, .end = NOT_KNOWN, .device = device,
             .sequence = ++driver.last_sequence, .operation = *operation);
}

struct work *work_new_mark(int64_t now) { return work_new(&(struct operation){.kind = MARK}, 0, now); }

struct work *work_retain(struct work *work) {
  work->references++;
  return work;
}

void work_release(struct work *work) {
  if (work && --work->references == 0) free(work);
}

static void start_after(struct work *work, int64_t end) {
  work->start = MAX(work->start, end + (work->operation.kind == MARK ? 0 : driver.timing.gap));
}

void work_follow(struct work *work, struct work *earlier) {
  if (!earlier) return;
  if (earlier->end != NOT_KNOWN) {
    start_after(work, earlier->end);
    return;
  }
  earlier->followers = grown(earlier->followers, earlier->follower_count, sizeof *earlier->followers);
  earlier->followers[earlier->follower_count++] = work_retain(work);
  work->unmet++;
}

/* Fixes the times of work that waits for nothing unknown. Bytes move now: every host
 * function that could touch them first has returned, and kernels touch no memory. */
static void schedule(struct work *work) {
  const struct operation *operation = &work->operation;
  switch (operation->kind) {
    case HOST_FUNCTION: host_function_ready(work); return;
    case KERNEL:
      work->start = device_admit(&driver.devices[work->device], operation, work->start);
      if (collective_join(work)) return;
      break;
    case COPY:
    case MEMSET: transfer_carry_out(operation); break;
    case MARK: break;
  }
  free(work->garbage);
  work->end = work->start + operation->duration;
  if (work->ticket) driver.observer->timed(work->ticket, work->start, work->end);
}

/* Says that work has been told of all that it follows. Placement is NULL for a mark. */
void work_commit(struct work *work, const struct placement *placement) {
  if (!work->unmet) schedule(work);
  const struct observer *observer = driver.observer;
  if (observer && placement) work->ticket = observer->submitted(&work->operation, placement, work->start, work->end);
}

/* Tells followers of work's end, and adds those that it unblocks to a list kept in order of submission. */
static void unblock_followers(struct work *work, struct work **unblocked) {
  for (size_t i = 0; i < work->follower_count; i++) {
    struct work *follower = work->followers[i];
    start_after(follower, work->end);
    if (--follower->unmet) {
      work_release(follower);
      continue;
    }
    while (*unblocked && (*unblocked)->sequence < follower->sequence) unblocked = &(*unblocked)->next_ready;
    follower->next_ready = *unblocked;
    *unblocked = follower;
  }
  free(work->followers);
}

/* Ends a host function or a collective, taking over the caller's reference. What it held up is
 * scheduled in order of submission, as it would have been without the delay. */
void work_finish(struct work *work, int64_t end) {
  work->end = end;
  for (struct work *unblocked = NULL;; schedule(work)) {
    if (work->end != NOT_KNOWN) unblock_followers(work, &unblocked);
    work_release(work);
    if (!(work = unblocked)) break;
    unblocked = work->next_ready;
  }
  pthread_cond_broadcast(&driver.progress);
}

void pause_until(int64_t deadline) {
  pthread_mutex_unlock(&driver.lock);
  struct timespec wake = to_timespec(deadline - SPIN);
  for (int64_t now; (now = now_ns()) < deadline;)
    if (now < deadline - SPIN) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
  pthread_mutex_lock(&driver.lock);
}

/* This and work_query take over the caller's reference. */
CUresult work_await(struct work *work) {
  while (work->end == NOT_KNOWN) pthread_cond_wait(&driver.progress, &driver.lock);
  int64_t end = work->end;
  work_release(work);
  if (now_ns() < end) pause_until(end + driver.timing.wake);
  return CUDA_SUCCESS;
}

CUresult work_query(struct work *work) {
  bool finished = work->end <= now_ns();
  work_release(work);
  return finished ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

void note_overhead(uint32_t kind, int64_t start) {
  const struct observer *observer = driver.observer;
  if (observer) observer->overhead(kind, start, now_ns());
}
