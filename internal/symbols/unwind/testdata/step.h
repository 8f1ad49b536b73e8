/* Each processor's registers, and a SIGTRAP at each instruction between two calls of flip_trap_flag. */
__attribute__((visibility("hidden"))) void flip_trap_flag(void);

#ifdef __x86_64__

#define REGISTERS(saved) (saved).gregs[REG_RIP], (saved).gregs[REG_RSP], (saved).gregs[REG_RBP], 0ll

__asm__(".pushsection .text\n"
	"flip_trap_flag: .cfi_startproc\n"
	"pushfq; .cfi_adjust_cfa_offset 8\n"
	"xorq $0x100, (%rsp)\n"
	"popfq; .cfi_adjust_cfa_offset -8\n"
	"ret; .cfi_endproc\n"
	".popsection");

static void after_trap(__attribute__((unused)) mcontext_t *saved) {}
static void before_resuming(__attribute__((unused)) mcontext_t *saved) {}

#else

#include <sys/mman.h>
#include <unistd.h>

#define REGISTERS(saved) (saved).pc, (saved).sp, (saved).regs[29], (saved).regs[30]

/* There is no such flag, so a breakpoint goes wherever the next instruction can be. */
__asm__(".pushsection .text\n"
	"flip_trap_flag: .cfi_startproc\n"
	"brk 0\n"
	"ret; .cfi_endproc\n"
	".popsection");

static struct {
	unsigned *at, instruction;
} planted[2];
static int planted_count, stepping;

static void patch(unsigned *at, unsigned instruction) {
	mprotect((void *)((long)at & -getpagesize()), 1, PROT_READ | PROT_WRITE | PROT_EXEC);
	*at = instruction;
	__builtin___clear_cache((char *)at, (char *)(at + 1));
}

static void plant(unsigned *at) {
	planted[planted_count].at = at;
	planted[planted_count++].instruction = *at;
	patch(at, 0xd4200000);
}

static void after_trap(mcontext_t *saved) {
	for (; planted_count > 0; planted_count--)
		patch(planted[planted_count - 1].at, planted[planted_count - 1].instruction);
	if (saved->pc == (unsigned long)flip_trap_flag) {
		stepping = !stepping;
		saved->pc += 4;
	}
}

static void before_resuming(mcontext_t *saved) {
	unsigned *pc = (unsigned *)saved->pc, i = *pc;
	if (!stepping)
		return;
	if ((i & 0xfe000000) == 0xd6000000) { /* br, blr, ret */
		plant((unsigned *)saved->regs[i >> 5 & 31]);
	} else if ((i & 0x7c000000) == 0x14000000) { /* b, bl */
		plant(pc + ((int)(i << 6) >> 6));
	} else {
		plant(pc + 1);
		if ((i & 0xff000000) == 0x54000000 || (i & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
			plant(pc + ((int)(i << 8) >> 13));
		else if ((i & 0x7e000000) == 0x36000000) /* tbz, tbnz */
			plant(pc + ((int)(i << 13) >> 18));
	}
}

#endif
