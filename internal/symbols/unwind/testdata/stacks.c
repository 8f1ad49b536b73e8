/* Prints a line of JSON for each of several stacks: the registers, the stack's
 * memory, and what glibc's backtrace() makes of it. The mappings come last. */
#define _GNU_SOURCE
#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#include "../../../../testdata/programs/cases/trampoline.h"
#include "step.h"

#define FUNCTION __attribute__((noinline)) static void
/* Keeps a local in memory, and a call before it from becoming a jump. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

enum { DEEPEST = 1024 };

void through_library(void (*callback)(const char *), const char *scene);

static void *trace[DEEPEST];
static int depth;
static jmp_buf escape;
static const char *stepped_scene;
static volatile int unknown_size = 3000;

static unsigned long end_of_mapping(unsigned long address) {
	unsigned long start, end = 0;
	FILE *maps = fopen("/proc/self/maps", "r");
	while (fscanf(maps, "%lx-%lx%*[^\n]", &start, &end) == 2 && !(start <= address && address < end)) {
	}
	fclose(maps);
	return end;
}

/* The first entry of the trace is in the function that took it, so is left out. */
FUNCTION print(const char *scene, const ucontext_t *context) {
	unsigned long long registers[] = {REGISTERS(context->uc_mcontext)}, sp = registers[1];
	printf("{\"Scene\":\"%s\",\"PC\":%llu,\"SP\":%llu,\"FP\":%llu,\"LR\":%llu,\"Callers\":[", scene, registers[0], sp, registers[2], registers[3]);
	for (int i = 1; i < depth; i++)
		printf("%s%lu", i > 1 ? "," : "", (unsigned long)trace[i]);
	printf("],\"Memory\":\"");
	for (unsigned char *at = (void *)sp, *end = (void *)end_of_mapping(sp); at < end; at++) {
		putchar_unlocked("0123456789abcdef"[*at >> 4]);
		putchar_unlocked("0123456789abcdef"[*at & 15]);
	}
	puts("\"}");
}

__attribute__((noinline)) void dump(const char *scene) {
	static ucontext_t context;
	depth = backtrace(trace, DEEPEST);
	getcontext(&context);
	print(scene, &context);
	KEEP(scene);
}

FUNCTION nothing(const char *scene) { KEEP(scene); }

typedef void leaf(const char *scene);

FUNCTION recurse(int levels, leaf *finish, const char *scene) {
	if (levels > 0)
		recurse(levels - 1, finish, scene);
	else
		finish(scene);
	KEEP(scene);
}

FUNCTION with_alloca(leaf *finish, const char *scene) {
	char *buffer = alloca(unknown_size);
	KEEP(buffer);
	finish(scene);
	KEEP(buffer);
}

/* With both kinds of local, gcc realigns the stack through a second register. */
FUNCTION with_aligned(leaf *finish, const char *scene) {
	_Alignas(128) char aligned[128];
	char *buffer = alloca(unknown_size);
	KEEP(aligned);
	KEEP(buffer);
	finish(scene);
	KEEP(aligned);
}

FUNCTION with_buffer(leaf *finish, const char *scene) {
	char uninitialised[9000];
	KEEP(uninitialised);
	finish(scene);
	KEEP(uninitialised);
}

static void release(const char **scene) { KEEP(*scene); }

/* With -fexceptions, this has a personality routine as C++ does. */
FUNCTION with_cleanup(leaf *finish, const char *scene) {
	__attribute__((cleanup(release))) const char *held = scene;
	finish(held);
}

FUNCTION tail_call(leaf *finish, const char *scene) { with_alloca(finish, scene); }

/* Leaves a chain of frames where the next function's locals will lie. */
FUNCTION litter(int levels) {
	if (levels > 0)
		litter(levels - 1);
	KEEP(&levels);
}

FUNCTION scrub(void) {
	char zeros[16384] = {0};
	KEEP(zeros);
}

/* Calls with_alloca through a pointer, below a direct call of it. Nothing could
 * tell that frame from stale ones, so its scene starts from a scrubbed stack. */
FUNCTION reenter(const char *scene) {
	void (*volatile pointer)(leaf *, const char *) = with_alloca;
	pointer(dump, scene);
	KEEP(scene);
}

static void on_signal(int number) {
	with_alloca(dump, "signal");
	KEEP(&number);
}

static void *in_thread(void *unused) {
	with_buffer(dump, "thread");
	return unused;
}

static int compare(const void *a, const void *b) {
	dump("libc");
	return a != b;
}

static void on_step(int number, siginfo_t *info, void *context) {
	(void)number, (void)info;
	after_trap(&((ucontext_t *)context)->uc_mcontext);
	print(stepped_scene, context);
	before_resuming(&((ucontext_t *)context)->uc_mcontext);
}

/* Prints a stack at each instruction of a function. Their callers are this function's. */
FUNCTION step_through(void (*function)(leaf *, const char *), leaf *finish, const char *scene) {
	function(finish, scene); /* binds what it calls */
	stepped_scene = scene;
	depth = backtrace(trace, DEEPEST);
	flip_trap_flag();
	function(finish, scene);
	flip_trap_flag();
	KEEP(scene);
}

FUNCTION via_plt(const char *scene) {
	through_library(nothing, scene);
	KEEP(scene);
}

FUNCTION after_litter(leaf *finish, const char *scene) {
	litter(1);
	with_buffer(finish, scene);
	KEEP(scene);
}

static void on_fault(int number) {
	(void)number;
	dump("interrupted leaf");
	longjmp(escape, 1);
}

/* On arm64 only the signal's frame says who called it. */
FUNCTION fault(volatile int *volatile nowhere) { *nowhere = 0; }

int main(void) {
	recurse(3, dump, "plain");
	recurse(600, dump, "deep");
	with_cleanup(dump, "cleanup");
	through_library(dump, "library");
	litter(100);
	with_buffer(dump, "stale locals");
	litter(100);
	with_alloca(dump, "stale alloca");
	litter(100);
	with_aligned(dump, "aligned");
	litter(100);
	tail_call(dump, "tail call");
	scrub();
	with_alloca(reenter, "recursion");
	qsort((int[]){1, 2}, 2, sizeof(int), compare);

	signal(SIGUSR1, on_signal);
	use_own_trampoline(SIGUSR1);
	raise(SIGUSR1);

	signal(SIGSEGV, on_fault);
	use_own_trampoline(SIGSEGV);
	if (!setjmp(escape))
		fault(NULL);
	signal(SIGSEGV, SIG_DFL);

	pthread_t thread;
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);

	sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
	step_through(with_alloca, via_plt, "step");
	step_through(with_aligned, nothing, "step aligned");
	step_through(after_litter, nothing, "step litter");

	printf("{\"Maps\":\"");
	FILE *maps = fopen("/proc/self/maps", "r");
	for (int c; (c = getc(maps)) != EOF;)
		c == '\n' ? printf("\\n") : putchar(c);
	puts("\"}");
}
