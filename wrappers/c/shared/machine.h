/* All that depends on the processor. Each of the two headers defines:
 *
 * GB_FRAME                  the calling function's frame record: its caller's frame pointer, then its
 *                           return address, and then, where that is not the top of the frame, the top
 * GB_HAS_LINK_REGISTER      1 if a function can leave its return address in a register
 * GB_REGISTERS(context)     the struct gb_registers of a ucontext_t
 * GB_LARGEST_PAGE           of any kernel
 * GB_CODE_ZERO_BITS         as many low bits of a function's address as leave 47
 * GB_IS_ADDRESS(relocation) whether that type stores a symbol's address in data
 * GB_RESOLVER_ARGUMENT      what the chooser of an indirect function is passed
 * gb_code_address           a return address without its signature
 * gb_ticks                  a steady count, and gb_slowest_reading, about 200 ns of it
 * gb_prefetch_to_write
 * GB_HOOK_CODE(name)        a function of two arguments, around gb_NAME, which also gets its caller
 * GB_GO_EXIT_ORIGINAL       the code of Go's runtime.exit, as a struct gb_go_exit; GB_GO_EXIT_JUMP replaces
 *                           it, and leads to GB_GO_EXIT_CODE: gb_go_exit, which calls gb_go_exits
 * GB_THUNKS_CODE            gb_thunks: 4,096 of 16 bytes, each of which passes gb_run_host_function its index as a fourth argument
 * GB_ROUTER_CODE            gb_router, around gb_route_call. It keeps every register that can hold an
 *                           argument or a result, so it needs no signature
 * stub                      for the assembler: 16 bytes that pass the router an id, at GB_STUB_ID_OFFSET */
#ifndef GB_MACHINE_H
#define GB_MACHINE_H

#if defined __x86_64__
#include "machine_x86.h"
#elif defined __aarch64__
#include "machine_arm64.h"
#else
#error "gpublame runs on x86-64 and arm64 only"
#endif

#endif
