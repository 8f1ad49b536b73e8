/* Recording pairs of events, and reading them once they are over. Nothing here waits, for the GPU or
 * for another thread. A thread touches only the events of its current context, known by an id that the
 * driver never reuses. So the events go with their context, and are not seen again. */
#include "events.h"

enum {
  CONTEXTS = 64,
  /* Events take room in the launch queue, which holds about 1,000 entries. Routine launches may use half. */
  PAIRS = 128,
  /* A float holds the milliseconds since an origin this old to 15 ns. */
  OLDEST_ORIGIN_NS = 250000000,
  ABANDONED_S = 10,
};

enum { RECORDING, PENDING, READ };

/* A context's events. */
struct gb_pool {
  gb_lock lock;
  uint32_t count;
  uint8_t order[PAIRS]; /* indexes of pairs: first the `count` in use, oldest first */
  uint64_t context_id; /* 0 if the pool is free */
  int64_t used_at;
  /* Events tell only the time between them. So each context has a clock of its own, on which this one is known. */
  void *origin;
  int64_t origin_time;
  uint32_t clock, spares;
  void *spare[2 * PAIRS + 1];
  struct gb_pair pairs[PAIRS];
};

static struct gb_pool pools[CONTEXTS];
static gb_lock pools_lock;
static uint32_t clocks;

static struct {
  int (*current_context)(uint64_t *), (*context_id)(uint64_t, uint64_t *), (*stream_context)(uint64_t, uint64_t *);
  int (*is_capturing)(uint64_t, int *), (*exchange_capture_mode)(int *);
  int (*create)(void **, unsigned), (*record)(void *, uint64_t), (*query)(void *), (*elapsed)(float *, void *, void *);
} driver;

bool gb_bind_event_functions(void) {
#define BIND(field, name) (driver.field = gb_symbol_target(GB_F_##name))
  return BIND(current_context, cuCtxGetCurrent) && BIND(context_id, cuCtxGetId) && BIND(stream_context, cuStreamGetCtx) &&
         BIND(is_capturing, cuStreamIsCapturing) && BIND(exchange_capture_mode, cuThreadExchangeStreamCaptureMode) && BIND(create, cuEventCreate) &&
         BIND(record, cuEventRecord) && BIND(query, cuEventQuery) && BIND(elapsed, cuEventElapsedTime);
#undef BIND
}

/* The holder may have lost its processor, so this gives up soon. */
static bool try_to_lock(gb_lock *lock) {
  for (int tries = 0; tries < 2000; tries++)
    if (!gb_load(lock) && gb_swap_if(lock, 0, 1)) return true;
  return false;
}

/* Another thread may begin a capture at any moment, in which this one must not ask about events unless it is relaxed. */
static bool relax(int *mode) {
  enum { RELAXED = 2 };
  *mode = RELAXED;
  return driver.exchange_capture_mode(mode) == 0;
}

static struct gb_pool *find_pool(uint64_t id) {
  for (struct gb_pool *pool = pools; pool < pools + CONTEXTS && gb_load(&pool->context_id); pool++)
    if (gb_load(&pool->context_id) == id) return pool;
  return NULL;
}

/* With all in use, it takes that of a context that has long been idle, and is most likely gone. */
static void add_pool(uint64_t id, int64_t now) {
  if (!try_to_lock(&pools_lock)) return;
  struct gb_pool *oldest = pools;
  for (struct gb_pool *pool = pools; pool < pools + CONTEXTS && oldest->context_id; pool++)
    if (gb_load(&pool->used_at) < gb_load(&oldest->used_at)) oldest = pool;
  if (!find_pool(id) && (!oldest->context_id || now - gb_load(&oldest->used_at) > ABANDONED_S * 1000000000ll) && try_to_lock(&oldest->lock)) {
    bool is_recording = false;
    for (uint32_t i = 0; i < oldest->count; i++) is_recording |= gb_load(&oldest->pairs[oldest->order[i]].state) == RECORDING;
    if (!is_recording) {
      oldest->count = oldest->spares = 0;
      for (int i = 0; i < PAIRS; i++) oldest->order[i] = i;
      oldest->origin = NULL;
      oldest->clock = ++clocks;
      gb_store(&oldest->used_at, now);
      gb_store(&oldest->context_id, id);
    }
    gb_release(&oldest->lock);
  }
  gb_release(&pools_lock);
}

/* Returns the current context's pool, locked. */
static struct gb_pool *lock_pool(uint64_t *context, bool may_add) {
  uint64_t id;
  if (driver.current_context(context) != 0 || !*context || driver.context_id(*context, &id) != 0) return NULL;
  id++; /* the first may be 0 */
  if (may_add && !find_pool(id)) add_pool(id, gb_now());
  struct gb_pool *pool = find_pool(id);
  if (!pool || (!may_add && !gb_load(&pool->count)) || !try_to_lock(&pool->lock)) return NULL;
  if (pool->context_id == id) return pool;
  gb_release(&pool->lock);
  return NULL;
}

static bool has_two_spares(struct gb_pool *pool) {
  int mode;
  if (pool->spares < 2 && relax(&mode)) {
    while (pool->spares < 2 && driver.create(&pool->spare[pool->spares], 0) == 0) pool->spares++;
    driver.exchange_capture_mode(&mode);
  }
  return pool->spares >= 2;
}

static bool takes_events(uint64_t stream, uint64_t context) {
  int status;
  uint64_t its_context = context;
  return driver.is_capturing(stream, &status) == 0 && status == 0 &&
         (stream <= GB_PER_THREAD_STREAM || driver.stream_context(stream, &its_context) == 0) && its_context == context;
}

/* Records the first event. Unless it returns NULL, gb_end_pair must follow. */
struct gb_pair *gb_begin_pair(uint64_t stream, enum gb_priority priority, bool *refused) {
  uint64_t context;
  struct gb_pool *pool = lock_pool(&context, true);
  if (!pool) return NULL;
  struct gb_pair *pair = NULL;
  if (pool->count < (priority == GB_UNSEEN ? PAIRS : PAIRS / 2) && takes_events(stream, context) && !(*refused = !has_two_spares(pool))) {
    pair = &pool->pairs[pool->order[pool->count]];
    pool->spares -= 2;
    *pair = (struct gb_pair){pool->spare[pool->spares], pool->spare[pool->spares + 1], pool, stream, .owner = &gb_self, .state = RECORDING};
    gb_store(&pool->count, pool->count + 1);
    gb_store(&pool->used_at, gb_now());
  }
  /* A record blocks while the launch queue is full, as the launch would have. */
  gb_release(&pool->lock);
  if (!pair || !(*refused = driver.record(pair->begin, stream) != 0)) return pair;
  gb_store(&pair->state, READ);
  return NULL;
}

void gb_end_pair(struct gb_pair *pair, bool with_end) {
  pair->has_end = with_end && driver.record(pair->end, pair->stream) == 0;
  /* Release pairs with the load in read_pool, which needs the fields and the records before it. */
  gb_store(&pair->state, PENDING);
}

static bool time_between(void *from, void *to, int64_t *time) {
  float ms;
  if (driver.elapsed(&ms, from, to) != 0) return false;
  *time = (double)ms * 1e6;
  return true;
}

static void read_times(struct gb_pool *pool, struct gb_pair *pair) {
  int64_t since_origin = 0, length = 0;
  if (pool->origin && !time_between(pool->origin, pair->begin, &since_origin)) return;
  if (pair->has_end && !time_between(pair->begin, pair->end, &length)) return;
  pair->record.clock = pool->clock;
  pair->record.begin = pool->origin_time + since_origin;
  pair->record.length = pair->has_end ? length : -1;
  if (pair->has_end) gb_learn_length(pair->key, length);
  if (pool->origin && since_origin < OLDEST_ORIGIN_NS) return;
  void *earlier = pool->origin;
  pool->origin = pair->begin;
  pool->origin_time = pair->record.begin;
  pair->begin = earlier;
}

/* A pair that could not be read is written too, with no clock, so that the collector need not wait for it. */
static void write_record(struct gb_thread *thread, const struct gb_pair *pair) {
  struct gb_measurement_record *record = gb_reserve(thread, GB_RECORD_MEASUREMENT, sizeof *record);
  if (!record) return;
  struct gb_header header = record->header;
  *record = pair->record;
  record->header = header;
  record->seen = gb_now();
  gb_commit(thread, &record->header);
}

static uint64_t identity_of_stream(const struct gb_pair *pair) { return pair->stream == GB_PER_THREAD_STREAM ? (uint64_t)pair->owner : pair->stream; }

static int read_pool(struct gb_thread *thread, struct gb_pool *pool, const struct gb_pair *newest) {
  /* A stream ends its work in order, so one question is enough for each that is busy. */
  enum { MOST_BUSY = 8 };
  uint64_t busy[MOST_BUSY];
  int busy_count = 0, read = 0;
  for (uint32_t i = 0; i < pool->count && busy_count < MOST_BUSY; i++) {
    struct gb_pair *pair = &pool->pairs[pool->order[i]];
    bool waits = gb_load(&pair->state) != PENDING || pair == newest;
    for (int j = 0; j < busy_count && !waits; j++) waits = busy[j] == identity_of_stream(pair);
    if (waits) continue;
    int answer = driver.query(pair->has_end ? pair->end : pair->begin);
    if (answer == GB_ERROR_NOT_READY) {
      busy[busy_count++] = identity_of_stream(pair);
      continue;
    }
    if (answer == 0) read_times(pool, pair);
    write_record(thread, pair);
    pair->state = READ;
    read++;
  }
  return read;
}

static void free_read_pairs(struct gb_pool *pool) {
  uint32_t kept = 0;
  for (uint32_t i = 0; i < pool->count; i++) {
    uint8_t index = pool->order[i];
    struct gb_pair *pair = &pool->pairs[index];
    if (gb_load(&pair->state) == READ) {
      if (pair->begin) pool->spare[pool->spares++] = pair->begin;
      pool->spare[pool->spares++] = pair->end;
    } else {
      pool->order[i] = pool->order[kept];
      pool->order[kept++] = index;
    }
  }
  gb_store(&pool->count, kept);
}

int gb_read_pairs(struct gb_thread *thread, const struct gb_pair *newest) {
  uint64_t context;
  int mode, read = 0;
  struct gb_pool *pool = lock_pool(&context, false);
  if (!pool) return 0;
  if (relax(&mode)) {
    read = read_pool(thread, pool, newest);
    driver.exchange_capture_mode(&mode);
    free_read_pairs(pool);
  }
  gb_release(&pool->lock);
  return read;
}

/* The child cannot use its parent's contexts. Only pools that were used are written to, and so take memory. */
void gb_pairs_after_fork(void) {
  for (struct gb_pool *pool = pools; pool < pools + CONTEXTS && pool->context_id; pool++) pool->context_id = pool->used_at = pool->lock = pool->count = 0;
  pools_lock = 0;
}
