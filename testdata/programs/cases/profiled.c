/* Programs that profile some of their own steps. Each stretch has three kernels of 2 ms. */
#include "cases.h"
#include "profiler.h"

#define STRETCH(name) \
  SITE void name(void) { for (int i = 0; i < 3; i++) RUN(heavy, 2); }
STRETCH(before)
STRETCH(profiled)
STRETCH(between)
STRETCH(after)

static void take_turns(void (*begin)(int turn), void (*end)(void)) {
  start_gpu();
  before();
  for (int turn = 0; turn < 2; turn++) {
    profiler.kernels = 0;
    begin(turn);
    profiled();
    end();
    printf("turn%d=%d\n", turn, profiler.kernels);
    sleep_ms(60);
    (turn ? after : between)();
  }
}

static void set_up(void) {
  CHECK(CUPTI(cuptiActivityRegisterTimestampCallback)(own_clock));
  CHECK(CUPTI(cuptiActivityRegisterCallbacks)(lend, count));
}

static void enable(void) {
  profiler.began = own_clock();
  CHECK(CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) || CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_DRIVER));
}

static void disable(void) {
  CHECK(CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) || CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_DRIVER));
}

static void flush(void) { CHECK(CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)); }

static void begin_set_up_once(int turn) {
  if (turn == 0) set_up();
  enable();
}

/* Its records stay in CUPTI for a while, as torch.profiler's do until they are asked for. */
static void end_slowly(void) {
  disable();
  sleep_ms(60);
  CHECK(cuCtxSynchronize());
  flush();
}

CASE(set_up_once) { take_turns(begin_set_up_once, end_slowly); }

/* As XLA does, it reads the time before anything else. */
static void begin_afresh(int turn) {
  (void)turn;
  CHECK(CUPTI(cuptiGetTimestamp)(&profiler.began));
  CHECK(CUPTI(cuptiActivityRegisterCallbacks)(lend, count));
  CHECK(CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

static void finalize(void) {
  flush();
  CHECK(CUPTI(cuptiFinalize)());
}

CASE(finalizing) { take_turns(begin_afresh, finalize); }

static CUpti_SubscriberHandle subscriber;
static bool shares;

static void lend_v2(uint8_t **buffer, size_t *size, size_t *most, void *info) { (void)info, lend(buffer, size, most); }
static void count_v2(uint8_t *buffer, size_t size, size_t valid, void *info) { (void)info, count(NULL, 0, buffer, size, valid); }

static void subscribe(int turn) {
  (void)turn;
  CUpti_SubscriberParams parameters = {.structSize = sizeof parameters, .subscriberName = "own", .allowMultipleSubscribers = shares};
  CHECK(CUPTI(cuptiSubscribe_v2)(&subscriber, NULL, NULL, &parameters));
  CHECK(CUPTI(cuptiGetTimestamp)(&profiler.began));
  CHECK(CUPTI(cuptiActivityRegisterCallbacks_v2)(subscriber, lend_v2, count_v2));
  CHECK(CUPTI(cuptiActivityEnable_v2)(subscriber, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, NULL));
}

static void unsubscribe(void) {
  CHECK(CUPTI(cuptiActivityDisable_v2)(subscriber, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, NULL));
  flush();
  CHECK(CUPTI(cuptiUnsubscribe)(subscriber));
}

CASE(v2) { take_turns(subscribe, unsubscribe); }

CASE(v2_shared) {
  shares = true;
  take_turns(subscribe, unsubscribe);
}

CASE(v2_stays_subscribed) {
  start_gpu();
  before();
  subscribe(0);
  profiled();
  CHECK(CUPTI(cuptiActivityDisable_v2)(subscriber, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, NULL));
  flush();
  printf("turn0=%d\n", profiler.kernels);
  sleep_ms(600);
  after();
}

CASE(unprofiled) {
  start_gpu();
  before();
}

static void *load_library(void *name) { return dlopen(name, RTLD_NOW); }

CASE(load_afterwards) {
  unprofiled(arguments);
  CHECK(pthread_join(start_thread(load_library, "libm.so.6"), NULL));
}
