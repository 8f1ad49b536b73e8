/* Kernel launches. A kernel lasts as many nanoseconds as its first argument says. */
#include "entry.h"

enum { DEVICE_THREADS = MULTIPROCESSORS * THREADS_PER_MULTIPROCESSOR };

/* Keeps the schedule's sums from overflowing; a kernel this long never ends anyway. */
#define LONGEST ((uint64_t)1000000 * SECOND)

/* `extra` is a list of keys and values, in which key 1 gives the packed arguments. */
static const void *first_argument(void **arguments, void **extra) {
  if (arguments) return arguments[0];
  for (; extra && extra[0]; extra += 2)
    if (extra[0] == (void *)1) return extra[1];
  return NULL;
}

static CUresult describe(struct operation *operation, const struct function *function, const CUlaunchConfig *config,
                         const void *argument, bool cooperative) {
  double block = (double)config->blockDimX * config->blockDimY * config->blockDimZ;
  double threads = block * config->gridDimX * config->gridDimY * config->gridDimZ;
  if (threads == 0 || block > MAX_BLOCK_THREADS || (function->takes_duration && !argument))
    return CUDA_ERROR_INVALID_VALUE;
  if (cooperative && threads > DEVICE_THREADS) return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
  uint64_t duration = 0;
  if (function->takes_duration) memcpy(&duration, argument, sizeof duration);
  *operation = (struct operation){
      KERNEL, MAX((int64_t)MIN(duration, LONGEST), driver.timing.shortest),
      .kernel = {function->name,
                 {config->gridDimX, config->gridDimY, config->gridDimZ},
                 {config->blockDimX, config->blockDimY, config->blockDimZ},
                 threads >= DEVICE_THREADS}};
  return CUDA_SUCCESS;
}

static CUresult launch(const CUlaunchConfig *config, bool per_thread, CUfunction handle, const void *argument,
                       bool cooperative) {
  if (!config) return CUDA_ERROR_INVALID_VALUE;
  RESOLVE_STREAM(stream, config->hStream, per_thread);
  CUcontext context = stream->context;
  struct function *function = handle_object(handle, FUNCTION) ?: handle_object(handle, LIBRARY_KERNEL);
  if (!function || (function->context && function->context != context)) return CUDA_ERROR_INVALID_HANDLE;
  struct operation operation;
  TRY(describe(&operation, function, config, argument, cooperative));
  bool first_use = function_load(function, context->device);
  struct work *work;
  TRY(stream_prepare(stream, &operation, &work));
  if (!work) return CUDA_SUCCESS;
  /* On hardware a lazy load returns at once, but its kernel starts only when the device has drained. */
  if (first_use) context_order(work, context, false, now_ns());
  stream_commit(stream, work);
  return CUDA_SUCCESS;
}

/* A node's handle is its index plus 1. A graph that is shared must not change. */
static CUresult add_node(CUgraphNode *added, CUgraph handle, const CUgraphNode *after, size_t count, const CUDA_KERNEL_NODE_PARAMS *p) {
  RESOLVE(struct graph, graph, handle, GRAPH);
  if (!added || !p || (count && !after)) return CUDA_ERROR_INVALID_VALUE;
  if (graph->references > 1) return CUDA_ERROR_ILLEGAL_STATE;
  RESOLVE(struct function, function, p->func, FUNCTION);
  struct node node = {.after.count = count};
  CUlaunchConfig config = {p->gridDimX, p->gridDimY, p->gridDimZ, p->blockDimX, p->blockDimY, p->blockDimZ, 0, NULL, NULL, 0};
  TRY(describe(&node.operation, function, &config, first_argument(p->kernelParams, p->extra), false));
  for (size_t i = 0; i < count; i++)
    if ((uintptr_t)after[i] - 1 >= graph->count) return CUDA_ERROR_INVALID_VALUE;
  node.after.members = allocated(calloc(count + 1, sizeof *node.after.members));
  for (size_t i = 0; i < count; i++) node.after.members[i] = (uintptr_t)after[i] - 1;
  graph->nodes = grown(graph->nodes, graph->count, sizeof node);
  graph->nodes[graph->count++] = node;
  return GIVE(added, (CUgraphNode)graph->count);
}

ENTRY(cuGraphAddKernelNode_v2, LOCK,
      (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, const CUDA_KERNEL_NODE_PARAMS *launch),
      add_node(node, graph, after, count, launch))

#define CONFIG (&(CUlaunchConfig){grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, NULL, 0})

ENTRY_PTSZ(cuLaunchKernel, (SIM_LAUNCH, void **extra),
           launch(CONFIG, per_thread, function, first_argument(arguments, extra), false))
ENTRY_PTSZ(cuLaunchCooperativeKernel, (SIM_LAUNCH),
           launch(CONFIG, per_thread, function, first_argument(arguments, NULL), true))
ENTRY_PTSZ(cuLaunchKernelEx, (const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra),
           launch(config, per_thread, function, first_argument(arguments, extra), false))
