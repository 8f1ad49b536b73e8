/* The memory that a process shares with the collector, and the records in it.
 * The Go side's types are generated from this file. */
#ifndef GB_SHARED_H
#define GB_SHARED_H

#include <stdint.h>

enum {
  GB_MAX_THREADS = 4096,
  GB_MAX_MODULES = 16384,
  GB_MAX_DEVICES = 64,
  GB_MAX_FRAMES = 512,
  GB_MAX_RULES = 16384,
  GB_RULE_SLOT_BITS = 18,
  GB_RULE_SLOTS = 1 << GB_RULE_SLOT_BITS,
  GB_CHUNKS = 8192,
  GB_CHUNK_DATA = 32768 - 8,
  /* Raw stacks may fill a quarter of the chunks, so they never displace events. */
  GB_RAW_BUDGET = 64 << 20,
  GB_MIRROR_SIZE = 512 << 10,
  GB_MAX_RAW_STACK = GB_MIRROR_SIZE - 4096,
  GB_MAX_NAME = 16384,
  GB_NAME_BITS = 12, /* of the hash by which a thread remembers the kernels that it has named */
  GB_MAX_RANGE_NAME = 200,
  GB_SAMPLE_PERIOD_NS = 3900000,
  GB_LIGHT_SAMPLE_PERIOD_NS = 11900000,
};

/* Fibonacci hashing, for every table keyed by an address. */
#define GB_HASH_FACTOR 0x9e3779b97f4a7c15ull

/* What the library does for a function. The collector passes one letter each. */
enum gb_role {
  GB_ROLE_SKIP = '-',
  GB_ROLE_FLAG = 'f',    /* record the call if it was slow */
  GB_ROLE_INIT = 'i',    /* flag, then start timing the GPU */
  GB_ROLE_MODULE = 'm',  /* flag; kernel handles may be reused afterwards */
  GB_ROLE_NOTE = 'n',    /* record it, with a stack only if it was slow */
  GB_ROLE_EVENT = 'e',   /* note, unless recording is paused */
  GB_ROLE_CAPTURE = 'g', /* note; a capture begins */
  GB_ROLE_CAPTURED = 'h', /* note; a capture ends */
  GB_ROLE_RESET = 'r',   /* note; context and kernel handles may be reused */
  GB_ROLE_WAIT = 'w',    /* record it, with a stack taken before it can block */
  GB_ROLE_COPY = 'c',    /* wait; it also makes GPU work */
  GB_ROLE_SUBMIT = 's',  /* record it, with a stack taken while the work starts */
  GB_ROLE_KERNEL = 'k',  /* submit; its handle is a kernel */
  GB_ROLE_POLL = 'p',    /* record it, thinning out a spinning loop */
  GB_ROLE_PROFILER_START = '(', /* flag; the range that `--range cudaProfilerStart` names begins */
  GB_ROLE_PROFILER_STOP = ')',
};

enum gb_record_kind {
  GB_RECORD_CALL = 1,
  GB_RECORD_STACK,
  GB_RECORD_RAW,
  GB_RECORD_SAMPLE,
  GB_RECORD_CONTEXT,
  GB_RECORD_NAME,
  GB_RECORD_NOTE,
  GB_RECORD_WORK,
  GB_RECORD_PYTHON, /* see python_shared.h */
  GB_RECORD_MARK,
  GB_RECORD_HOST_RUN,
  GB_RECORD_MEASUREMENT,
};

/* Starts every record. Sizes are multiples of 8, and include the header. */
struct gb_header {
  uint16_t kind;
  uint16_t size;
};

/* Stack numbers belong to one thread; defining one again replaces it. */
enum {
  GB_STACK_NONE = 0,
  GB_STACK_TRANSIENT = 1, /* not remembered: stands for the latest one so defined */
  GB_STACK_FIRST_KNOWN = 2,
  GB_MAX_KNOWN_STACKS = 16384,
};

enum gb_memory { GB_MEMORY_DEVICE, GB_MEMORY_PINNED, GB_MEMORY_PAGEABLE };

/* A call's arguments, chosen by their types. */
struct gb_operands {
  uint64_t stream;
  uint64_t handle;
  uint64_t other; /* a second handle, one that the call made, or a copy's bytes */
  uint16_t flags;
  uint8_t from, to; /* enum gb_memory */
  uint16_t result;
  uint16_t cost; /* the library's own time around the call, in GB_COST_UNIT_NS */
};

enum { GB_COST_UNIT_NS = 16 };

/* The flags of a call that makes work. Unless it is a copy, an estimated one has its shape in the low half of `other`,
 * and in a light run a kernel has its context in the high half. */
enum { GB_CALL_ESTIMATED = 2, GB_CALL_MEASURED = 4 };

/* Functions are numbered from 1, through the tables in order. */
struct gb_callee {
  uint16_t function;
  uint16_t runtime; /* the wrapped runtime function that called it, or 0 */
};

/* Where a thread is. */
struct gb_site {
  uint32_t stack;
  uint32_t python;         /* a token from gb_python_stack */
  struct gb_callee callee; /* the call that it is in, if any */
};

struct gb_call_record {
  struct gb_header header;
  struct gb_site site;
  int64_t start, end;
  struct gb_operands operands;
};

struct gb_registers {
  uint64_t pc, sp, fp;
  uint64_t lr; /* arm64's link register, or else rbx, where pc is exact */
};

enum gb_stack_end {
  GB_STACK_COMPLETE,
  GB_STACK_TRUNCATED,
  GB_STACK_RAW,       /* goes on from `rest`, whose memory is in the mirror */
  GB_STACK_RAW_EXACT, /* the same, and rest.pc is not a return address */
};

/* Followed by `frames` lookup addresses: a return address less 1, or an exact pc. */
struct gb_stack_record {
  struct gb_header header;
  uint32_t stack;
  uint32_t generation; /* of the module list */
  uint16_t frames;
  uint8_t end;     /* enum gb_stack_end */
  uint8_t sampled; /* taken by a signal, not at a call */
  struct gb_registers rest;
  uint64_t bytes; /* of the mirror, from rest.sp up */
};

/* Followed by stack memory, for this offset in the thread's mirror. */
struct gb_raw_record {
  struct gb_header header;
  uint32_t offset;
};

struct gb_sample_record {
  struct gb_header header;
  struct gb_site site;
  int64_t time, weight;
};

enum gb_mark_kind {
  GB_MARK_PUSH,     /* an NVTX range of this thread begins; id is its domain */
  GB_MARK_POP,      /* the innermost one of that domain ends */
  GB_MARK_START,    /* an NVTX range of the whole process begins, under this id */
  GB_MARK_END,
  GB_MARK_BACKWARD, /* PyTorch's autograd threads start working for this site */
};

/* Followed by `length` bytes of name. */
struct gb_mark_record {
  struct gb_header header;
  struct gb_site site;
  int64_t time;
  uint64_t id;
  uint16_t kind;
  uint16_t length;
  uint32_t chosen; /* it is the range that the user asked to record */
};

/* The driver ran one of the program's host functions on this thread. */
struct gb_host_run_record {
  struct gb_header header;
  uint32_t generation; /* of the module list */
  uint64_t function;
  int64_t start, end;
};

/* The thread's later calls are made in this context. */
struct gb_context_record {
  struct gb_header header;
  int32_t device; /* its ordinal, or -1 */
  uint64_t context;
};

/* Followed by the name of the kernel that this thread's records call `key`. */
struct gb_name_record {
  struct gb_header header;
  uint32_t length;
  uint64_t key;
};

enum gb_note_kind {
  GB_NOTE_CORRELATION,
  GB_NOTE_QUEUE_FULL,
  GB_NOTE_MODULE_LOAD,
  GB_NOTE_RUNTIME_CORRELATION, /* of a runtime call, which encloses the driver's */
};

struct gb_note_record {
  struct gb_header header;
  uint32_t kind;
  uint32_t tid, correlation;
  int64_t start, end;
};

enum gb_work_kind { GB_WORK_KERNEL, GB_WORK_MEMSET, GB_WORK_COPY };

struct gb_work_record {
  struct gb_header header;
  uint8_t kind;
  uint8_t direction; /* CUpti_ActivityMemcpyKind */
  uint16_t device;
  uint32_t correlation;
  uint32_t node; /* 1 + its index in a graph, or 0 */
  int64_t start, end;
  uint64_t detail; /* a kernel's name key, else bytes */
  uint16_t blocks;   /* of a kernel */
  uint16_t pageable; /* a copy has pageable memory at one end */
  uint32_t reserved;
};

/* What events around a call's work have shown. */
struct gb_measurement_record {
  struct gb_header header;
  uint32_t tid;
  int64_t start;            /* of the call */
  int64_t issued, returned; /* when the first event had been recorded, and the driver's function had returned */
  int64_t seen;             /* the events were over by then */
  int64_t begin, length;    /* on that clock; the length is -1 with no second event */
  uint32_t clock;           /* 0 if they could not be read */
  uint32_t reserved;
};

/* A thread's ring is a list of chunks: it takes them from a pool as it writes,
 * and the collector gives them back as it reads. Links are an index plus 1. */
struct gb_chunk {
  uint32_t used;
  uint32_t next;
  uint8_t data[GB_CHUNK_DATA];
};

enum gb_slot_state { GB_SLOT_FREE, GB_SLOT_TAKEN, GB_SLOT_LIVE, GB_SLOT_EXITED };

struct gb_thread_slot {
  /* The call in progress, if call_start is not 0. */
  int64_t call_start;
  struct gb_site site;
  uint32_t reserved;
  uint64_t stream, handle;

  uint32_t state;
  uint32_t first_chunk;
  uint32_t tid;
  uint32_t uses_cuda;
  uint64_t stack_high;
  uint8_t name[16];
  uint64_t python[6]; /* see python_shared.h */
};

/* A module is mapped from first_generation up to, but not in, end_generation. */
struct gb_module {
  uint64_t start, end, bias;
  uint32_t first_generation;
  uint32_t end_generation; /* 0 while it is loaded */
  uint32_t build_id_size;
  uint8_t build_id[28];
  uint8_t path[448];
};

struct gb_device {
  uint8_t uuid[16];
  uint8_t name[108];
  int32_t multiprocessors;
};

enum gb_base { GB_BASE_OUTERMOST, GB_BASE_UNUSABLE, GB_BASE_SP, GB_BASE_FP, GB_BASE_CFA, GB_BASE_SAME };

/* How to step from one frame to its caller; see package unwind. */
struct gb_rule {
  int32_t cfa_offset, ra_offset, fp_offset;
  uint8_t cfa_base, ra_base, fp_base;
  uint8_t flags;
};

enum { GB_RULE_CFA_INDIRECT = 1, GB_RULE_SIGNAL = 2 };

enum gb_timing {
  GB_TIMING_NOT_STARTED,
  GB_TIMING_ON,
  GB_TIMING_DISABLED,  /* by the user */
  GB_TIMING_NOT_FOUND, /* no CUPTI could be loaded */
  GB_TIMING_REFUSED,   /* CUPTI gave timing_error */
  GB_TIMING_YIELDED,   /* the program uses CUPTI itself */
  GB_TIMING_POSTPONED, /* until a capture ends */
};

/* The bits of status.settings; event.Settings has the same. */
enum gb_setting {
  GB_LAUNCHES_BLOCK = 1 << 0,
  GB_FEW_CONNECTIONS = 1 << 1,
  GB_EAGER_LOADING = 1 << 2,
  GB_FORCED_JIT = 1 << 3,
  GB_NO_JIT_CACHE = 1 << 4,
  GB_NO_MEMORY_CACHING = 1 << 5,
  GB_SYNCS_SLEEP = 1 << 6,
  GB_POOL_THRESHOLD_SET = 1 << 7,
};

/* The low bits of status.control. */
enum gb_control {
  GB_CONTROL_RECORD,
  GB_CONTROL_PAUSE,
  GB_CONTROL_AWAIT_RANGE, /* paused until the process enters the chosen range */
  GB_CONTROL_MASK = 3,
};

/* Those with runtimes whose frames cannot be read. */
enum gb_language { GB_LANGUAGE_GO = 1, GB_LANGUAGE_JAVA = 2, GB_LANGUAGE_NODE = 4, GB_LANGUAGE_JULIA = 8 };

struct gb_status {
  /* Every call that returned before this has all its GPU records in the rings. */
  int64_t gpu_watermark;
  int64_t timing_start;
  int64_t resumed_at; /* after a pause in which work may have been launched */
  int64_t yielded_at; /* when the program's own profiler last took over; timing_start is later once it is done */
  int64_t estimates_start; /* of the first call that was measured with events */
  int64_t timing_cost; /* of starting CUPTI */
  uint32_t timing;     /* enum gb_timing */
  uint32_t timing_error;

  uint64_t lost_records, lost_stacks, lost_threads, lost_gpu_records;
  uint64_t masked_threads; /* that call CUDA but block the sampling signal */
  uint32_t signal_taken;   /* the program handles the sampling signal itself */
  uint32_t uses_cuda;
  uint32_t runtime_notes; /* are being written */
  uint32_t settings;      /* enum gb_setting */
  uint32_t languages;     /* enum gb_language */
  uint32_t collector_rests; /* and is to be woken by the next call */

  uint32_t thread_count; /* no slot from here on was ever used */
  uint32_t module_count;
  uint32_t device_count;
  uint32_t generation;       /* grows when a library is unloaded */
  uint32_t rules_generation; /* the collector's; rules hold only while the two agree */
  uint32_t control;
  int64_t raw_bytes; /* written and not yet read */
  uint8_t program[128];
  uint8_t rank[8]; /* digits */
};

struct gb_shared {
  struct gb_status status;
  uint64_t python[128]; /* see python_shared.h */
  uint64_t chunk_taken[GB_CHUNKS / 64];
  struct gb_device devices[GB_MAX_DEVICES];
  struct gb_thread_slot threads[GB_MAX_THREADS];
  struct gb_module modules[GB_MAX_MODULES];
  struct gb_rule rules[GB_MAX_RULES];
  /* Open addressing. A slot is address << 16 | index in rules, or 0. */
  uint64_t rule_slots[GB_RULE_SLOTS];
  struct gb_chunk chunks[GB_CHUNKS];
};

#endif
