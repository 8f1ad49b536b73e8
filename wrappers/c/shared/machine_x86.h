/* x86-64; see machine.h. */
#ifdef __ASSEMBLER__

.macro stub id
  endbr64
  movl $\id, %r11d
  jmp gb_router
  int3
.endm

#else

enum { GB_HAS_LINK_REGISTER = 0, GB_LARGEST_PAGE = 4096, GB_CODE_ZERO_BITS = 0, GB_STUB_ID_OFFSET = 6 };

#define GB_FRAME __builtin_frame_address(0)
#define GB_REGISTERS(context) \
  ((struct gb_registers){(context)->uc_mcontext.gregs[REG_RIP], (context)->uc_mcontext.gregs[REG_RSP], (context)->uc_mcontext.gregs[REG_RBP], \
                         (context)->uc_mcontext.gregs[REG_RBX]})
#define GB_IS_ADDRESS(relocation) ((relocation) == R_X86_64_GLOB_DAT || (relocation) == R_X86_64_64)
#define GB_RESOLVER_ARGUMENT 0

static inline uint64_t gb_code_address(uint64_t address) { return address; }
static inline uint64_t gb_ticks(void) { return __builtin_ia32_rdtsc(); }
static inline uint64_t gb_slowest_reading(void) { return 400; }
static inline void gb_prefetch_to_write(const char *line) { __asm__ volatile("prefetchw %0" : : "m"(*line)); }

#define GB_HOOK_CODE(name) \
  ".text\n" \
  ".globl " #name "\n" \
  ".type " #name ", @function\n" \
  #name ":\n" \
  "  .cfi_startproc\n" \
  "  endbr64\n" \
  "  movq (%rsp), %rdx\n" \
  "  subq $24, %rsp\n" \
  "  .cfi_adjust_cfa_offset 24\n" \
  "  movq %rdi, (%rsp)\n" \
  "  movq %rsi, 8(%rsp)\n" \
  "  call gb_" #name "\n" \
  "  movq (%rsp), %rdi\n" \
  "  movq 8(%rsp), %rsi\n" \
  "  addq $24, %rsp\n" \
  "  .cfi_adjust_cfa_offset -24\n" \
  "  testq %rax, %rax\n" \
  "  jz 1f\n" \
  "  ret\n" \
  "1:jmp *%rdx\n" \
  "  .cfi_endproc\n" \
  ".size " #name ", . - " #name "\n"

/* movl 8(%rsp), %edi; movl $231, %eax; syscall; ret */
struct __attribute__((packed)) gb_go_exit {
  uint16_t first;
  uint64_t middle;
  uint16_t last;
};
#define GB_GO_EXIT_ORIGINAL {0x7c8b, 0x0f000000e7b80824, 0xc305}
/* movabsq $target, %rax; jmp *%rax */
#define GB_GO_EXIT_JUMP(target) {0xb848, target, 0xe0ff}
#define GB_GO_EXIT_CODE \
  ".text\n" \
  "gb_go_exit:\n" \
  "  endbr64\n" \
  "  movl 8(%rsp), %edi\n" \
  "1:lock btsl $0, gb_go_exit_taken(%rip)\n" \
  "  jc 1b\n" \
  "  leaq gb_go_exit_stack + 0x10000(%rip), %rsp\n" \
  "  call gb_go_exits\n"

#define GB_THUNKS_CODE \
  ".text\n" \
  ".balign 16\n" \
  "gb_thunks:\n" \
  "  .cfi_startproc\n" \
  "  .set gb_thunk_index, 0\n" \
  "  .rept 4096\n" \
  "    endbr64\n" \
  "    movl $gb_thunk_index, %ecx\n" \
  "    jmp gb_run_host_function\n" \
  "    .balign 16\n" \
  "    .set gb_thunk_index, gb_thunk_index + 1\n" \
  "  .endr\n" \
  "  .cfi_endproc\n"

#define GB_ROUTER_CODE \
  ".macro gb_each_argument move\n" \
  "  .set at, 0\n" \
  "  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10\n" \
  "    .set at, at - 8\n" \
  "    \\move movq, \\register\n" \
  "  .endr\n" \
  "  .irp register, xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7\n" \
  "    .set at, at - 16\n" \
  "    \\move movups, \\register\n" \
  "  .endr\n" \
  ".endm\n" \
  ".macro gb_save instruction, register\n" \
  "  \\instruction %\\register, at(%rbp)\n" \
  ".endm\n" \
  ".macro gb_restore instruction, register\n" \
  "  \\instruction at(%rbp), %\\register\n" \
  ".endm\n" \
  ".text\n" \
  ".globl gb_router\n" \
  ".hidden gb_router\n" \
  ".type gb_router, @function\n" \
  "gb_router:\n" \
  "  .cfi_startproc\n" \
  "  pushq %rbp\n" \
  "  .cfi_def_cfa_offset 16\n" \
  "  .cfi_offset %rbp, -16\n" \
  "  movq %rsp, %rbp\n" \
  "  .cfi_def_cfa_register %rbp\n" \
  "  subq $192, %rsp\n" \
  "  gb_each_argument gb_save\n" \
  "  movl %r11d, %edi\n" \
  "  movq %rbp, %rsi\n" \
  "  call gb_route_call\n" \
  "  movq %rax, %r11\n" \
  "  testq %rdx, %rdx\n" \
  "  jnz 1f\n" \
  "  gb_each_argument gb_restore\n" \
  "  .cfi_remember_state\n" \
  "  leave\n" \
  "  .cfi_def_cfa %rsp, 8\n" \
  "  .cfi_same_value %rbp\n" \
  "  jmp *%r11\n" \
  "  .cfi_restore_state\n" \
  "1:subq %rdx, %rsp\n" \
  "  andq $-64, %rsp\n" \
  "2:movups (%rbp,%rdx), %xmm0\n" \
  "  subq $16, %rdx\n" \
  "  movaps %xmm0, (%rsp,%rdx)\n" \
  "  jnz 2b\n" \
  "  gb_each_argument gb_restore\n" \
  "  call *%r11\n" \
  "  movq gb_library_call@gottpoff(%rip), %r11\n" \
  "  movq $0, %fs:(%r11)\n" \
  "  leave\n" \
  "  .cfi_def_cfa %rsp, 8\n" \
  "  .cfi_same_value %rbp\n" \
  "  ret\n" \
  "  .cfi_endproc\n" \
  ".size gb_router, . - gb_router\n"

#endif
