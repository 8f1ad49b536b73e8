/* arm64; see machine.h. Hint 34 is bti c, and hint 7 xpaclri: old assemblers lack the names, and old
 * processors ignore both. Jumps to functions go through x16 or x17, which is what their bti c lets in. */
#ifdef __ASSEMBLER__

.macro stub id
  hint 34
  ldr w17, . + 8
  b gb_router
  .word \id
.endm

#else

enum { GB_HAS_LINK_REGISTER = 1, GB_LARGEST_PAGE = 64 << 10, GB_CODE_ZERO_BITS = 1, GB_STUB_ID_OFFSET = 12 };

/* The real record may lie anywhere in the frame, and its return address may be signed, so this is a copy. */
#ifdef __clang__
#define GB_FRAME_TOP __builtin_sponentry()
#else
#define GB_FRAME_TOP __builtin_dwarf_cfa()
#endif
#define GB_FRAME \
  ((uint64_t[]){*(uint64_t *)__builtin_frame_address(0), gb_code_address((uint64_t)__builtin_return_address(0)), (uint64_t)GB_FRAME_TOP})
#define GB_REGISTERS(context) \
  ((struct gb_registers){(context)->uc_mcontext.pc, (context)->uc_mcontext.sp, (context)->uc_mcontext.regs[29], (context)->uc_mcontext.regs[30]})
#define GB_IS_ADDRESS(relocation) ((relocation) == R_AARCH64_GLOB_DAT || (relocation) == R_AARCH64_ABS64)
#define GB_RESOLVER_ARGUMENT getauxval(AT_HWCAP)

static inline uint64_t gb_code_address(uint64_t address) {
  register uint64_t link __asm__("x30") = address;
  __asm__("hint 7" : "+r"(link));
  return link;
}

static inline uint64_t gb_ticks(void) {
  uint64_t ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

/* The counter runs at anything from 25 MHz to 1 GHz. */
static inline uint64_t gb_slowest_reading(void) {
  uint64_t hertz;
  __asm__("mrs %0, cntfrq_el0" : "=r"(hertz));
  return hertz / 5000000 + 1;
}

static inline void gb_prefetch_to_write(const char *line) { __builtin_prefetch(line, 1); }

#define GB_HOOK_CODE(name) \
  ".text\n" \
  ".balign 4\n" \
  ".globl " #name "\n" \
  ".type " #name ", %function\n" \
  #name ":\n" \
  "  .cfi_startproc\n" \
  "  hint 34\n" \
  "  stp x29, x30, [sp, -32]!\n" \
  "  .cfi_def_cfa_offset 32\n" \
  "  .cfi_offset x29, -32\n" \
  "  .cfi_offset x30, -24\n" \
  "  mov x29, sp\n" \
  "  stp x0, x1, [sp, 16]\n" \
  "  mov x2, x30\n" \
  "  bl gb_" #name "\n" \
  "  mov x16, x1\n" \
  "  ldp x2, x1, [sp, 16]\n" \
  "  ldp x29, x30, [sp], 32\n" \
  "  .cfi_def_cfa_offset 0\n" \
  "  .cfi_restore x29\n" \
  "  .cfi_restore x30\n" \
  "  cbz x0, 1f\n" \
  "  ret\n" \
  "1:mov x0, x2\n" \
  "  br x16\n" \
  "  .cfi_endproc\n" \
  ".size " #name ", . - " #name "\n"

/* ldrsw x0, [sp, 8]; mov x8, 94; svc 0; ret */
struct gb_go_exit {
  uint32_t first, second;
  uint64_t rest;
};
#define GB_GO_EXIT_ORIGINAL {0xb9800be0, 0xd2800bc8, 0xd65f03c0d4000001}
/* ldr x16, . + 8; br x16 */
#define GB_GO_EXIT_JUMP(target) {0x58000050, 0xd61f0200, target}
#define GB_GO_EXIT_CODE \
  ".text\n" \
  ".balign 4\n" \
  "gb_go_exit:\n" \
  "  hint 34\n" \
  "  ldr w0, [sp, 8]\n" \
  "  adrp x1, gb_go_exit_taken\n" \
  "  add x1, x1, :lo12:gb_go_exit_taken\n" \
  "  mov w3, 1\n" \
  "1:ldaxr w2, [x1]\n" \
  "  cbnz w2, 1b\n" \
  "  stxr w2, w3, [x1]\n" \
  "  cbnz w2, 1b\n" \
  "  adrp x1, gb_go_exit_stack + 0x10000\n" \
  "  add x1, x1, :lo12:gb_go_exit_stack + 0x10000\n" \
  "  mov sp, x1\n" \
  "  bl gb_go_exits\n"

#define GB_THUNKS_CODE \
  ".text\n" \
  ".balign 16\n" \
  "gb_thunks:\n" \
  "  .cfi_startproc\n" \
  "  .set gb_thunk_index, 0\n" \
  "  .rept 4096\n" \
  "    hint 34\n" \
  "    mov w3, gb_thunk_index\n" \
  "    b gb_run_host_function\n" \
  "    .balign 16\n" \
  "    .set gb_thunk_index, gb_thunk_index + 1\n" \
  "  .endr\n" \
  "  .cfi_endproc\n"

/* x8 holds the address of a large result. */
#define GB_ROUTER_CODE \
  ".macro gb_each_argument pair, single\n" \
  "  \\pair x0, x1, [x29, -16]\n" \
  "  \\pair x2, x3, [x29, -32]\n" \
  "  \\pair x4, x5, [x29, -48]\n" \
  "  \\pair x6, x7, [x29, -64]\n" \
  "  \\single x8, [x29, -80]\n" \
  "  \\pair q0, q1, [x29, -112]\n" \
  "  \\pair q2, q3, [x29, -144]\n" \
  "  \\pair q4, q5, [x29, -176]\n" \
  "  \\pair q6, q7, [x29, -208]\n" \
  ".endm\n" \
  ".macro gb_leave_router\n" \
  "  mov sp, x29\n" \
  "  .cfi_def_cfa sp, 32\n" \
  "  ldp x29, x30, [sp], 32\n" \
  "  .cfi_def_cfa_offset 0\n" \
  "  .cfi_restore x29\n" \
  "  .cfi_restore x30\n" \
  ".endm\n" \
  ".text\n" \
  ".balign 4\n" \
  ".globl gb_router\n" \
  ".hidden gb_router\n" \
  ".type gb_router, %function\n" \
  "gb_router:\n" \
  "  .cfi_startproc\n" \
  "  mov x16, sp\n" \
  "  stp x29, x30, [sp, -32]!\n" \
  "  .cfi_def_cfa_offset 32\n" \
  "  .cfi_offset x29, -32\n" \
  "  .cfi_offset x30, -24\n" \
  "  mov x29, sp\n" \
  "  .cfi_def_cfa_register x29\n" \
  "  str x16, [x29, 16]\n" \
  "  sub sp, sp, 208\n" \
  "  gb_each_argument stp, stur\n" \
  "  mov w0, w17\n" \
  "  mov x1, x29\n" \
  "  bl gb_route_call\n" \
  "  mov x16, x0\n" \
  "  cbnz x1, 1f\n" \
  "  gb_each_argument ldp, ldur\n" \
  "  .cfi_remember_state\n" \
  "  gb_leave_router\n" \
  "  br x16\n" \
  "  .cfi_restore_state\n" \
  "1:add x2, x29, 16\n" \
  "2:ldr q0, [x2, x1]\n" \
  "  str q0, [sp, -16]!\n" \
  "  subs x1, x1, 16\n" \
  "  b.ne 2b\n" \
  "  gb_each_argument ldp, ldur\n" \
  "  blr x16\n" \
  "  adrp x16, :gottprel:gb_library_call\n" \
  "  ldr x16, [x16, :gottprel_lo12:gb_library_call]\n" \
  "  mrs x17, tpidr_el0\n" \
  "  str xzr, [x17, x16]\n" \
  "  gb_leave_router\n" \
  "  ret\n" \
  "  .cfi_endproc\n" \
  ".size gb_router, . - gb_router\n"

#endif
