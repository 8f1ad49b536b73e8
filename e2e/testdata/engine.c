/* The shape of PyTorch's autograd engine: its symbols, and a thread that runs the passes. */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

#define AUTOGRAD(symbol) __asm__("_ZN5torch8autograd6Engine" symbol) __attribute__((noipa))

void evaluate_function(void) AUTOGRAD("17evaluate_functionEv");
void *thread_init(void *) AUTOGRAD("11thread_initEv");
struct vector {
  void *words[3];
} execute(void *, void *, void *, bool, bool, bool, void (*)(void))
    AUTOGRAD("7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_");

#ifdef ENGINE
static sem_t ready, done;
static void (*task)(void);

void evaluate_function(void) {
  task();
  sem_post(&done);
}

void *thread_init(void *unused) {
  while (!sem_wait(&ready)) evaluate_function();
  return unused;
}

struct vector execute(void *a, void *b, void *c, bool yes, bool no, bool also, void (*pass)(void)) {
  static pthread_t thread;
  if (!thread) pthread_create(&thread, NULL, thread_init, NULL);
  task = pass;
  sem_post(&ready);
  sem_wait(&done);
  return (struct vector){{a, b, a == (void *)1 && b == (void *)2 && yes && !no && also ? c : NULL}};
}
#else
#include <sim_program.h>

static const char ptx[] = SIM_PTX_HEADER SIM_PTX_KERNEL("gradient");
static CUcontext context;
static CUfunction gradient;

SITE void launch_gradient(void) {
  CHECK(cuCtxSetCurrent(context));
  LAUNCH(gradient, 1, 32, NULL, 0.01);
}

#define BACKWARD CHECK(execute((void *)1, (void *)2, (void *)3, true, false, true, launch_gradient).words[2] != (void *)3)
SITE void train_generator(void) { BACKWARD; }
SITE void train_critic(void) { BACKWARD; }

int main(void) {
  context = use_device(0);
  gradient = find_kernel(load_module(ptx), "gradient");
  for (int i = 0; i < 3000; i++) (i % 3 ? train_critic : train_generator)();
  CHECK(cuCtxSynchronize());
  return 0;
}
#endif
