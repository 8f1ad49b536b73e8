/* Links to no CUDA library: it opens the driver, and asks dlsym for each function. It maps
 * its own memory, and runs a graph that it builds node by node and one that it captures. */
#include <dlfcn.h>
#include <sim_program.h>

#define FUNCTIONS(F)                                                                                                  \
  F(cuInit) F(cuDeviceGet) F(cuCtxCreate_v2) F(cuCtxDestroy_v2) F(cuModuleLoadData) F(cuModuleGetFunction)            \
  F(cuMemGetAllocationGranularity) F(cuMemAddressReserve) F(cuMemCreate) F(cuMemMap) F(cuMemSetAccess) F(cuMemUnmap)  \
  F(cuMemRelease) F(cuMemAddressFree) F(cuMemsetD32_v2) F(cuMemcpyDtoH_v2) F(cuStreamCreate) F(cuStreamSynchronize)   \
  F(cuLaunchKernel) F(cuStreamBeginCapture_v2) F(cuStreamEndCapture) F(cuGraphCreate) F(cuGraphAddKernelNode_v2)      \
  F(cuGraphInstantiateWithFlags) F(cuGraphLaunch) F(cuGraphExecDestroy) F(cuGraphDestroy)

static struct {
#define FIELD(name) __typeof__(name) *name;
  FUNCTIONS(FIELD)
} driver;

static CUmodule module;
static CUstream stream;

#define MS(ms) (void *[]){&(uint64_t){(ms) * 1e6}}

static CUfunction kernel(const char *name) {
  CUfunction function;
  CHECK(driver.cuModuleGetFunction(&function, module, name));
  return function;
}

static CUgraph build(void) {
  CUgraph graph;
  CUgraphNode first, second;
  CUDA_KERNEL_NODE_PARAMS node = {.func = kernel("first"), 1, 1, 1, 32, 1, 1, .kernelParams = MS(40)};
  CHECK(driver.cuGraphCreate(&graph, 0));
  CHECK(driver.cuGraphAddKernelNode_v2(&first, graph, NULL, 0, &node));
  node.func = kernel("second"), node.kernelParams = MS(80);
  CHECK(driver.cuGraphAddKernelNode_v2(&second, graph, &first, 1, &node));
  return graph;
}

static CUgraph capture(void) {
  CUgraph graph;
  CUfunction captured = kernel("captured");
  CHECK(driver.cuStreamBeginCapture_v2(stream, 0));
  CHECK(driver.cuLaunchKernel(captured, 1, 1, 1, 32, 1, 1, 0, stream, MS(60), NULL));
  CHECK(driver.cuStreamEndCapture(stream, &graph));
  return graph;
}

static CUgraphExec instantiate(CUgraph graph) {
  CUgraphExec executable;
  CHECK(driver.cuGraphInstantiateWithFlags(&executable, graph, 0));
  CHECK(driver.cuGraphDestroy(graph));
  return executable;
}

SITE void launch_built(CUgraphExec graph) { CHECK(driver.cuGraphLaunch(graph, stream)); }
SITE void launch_captured(CUgraphExec graph) { CHECK(driver.cuGraphLaunch(graph, stream)); }
SITE void await_stream(void) { CHECK(driver.cuStreamSynchronize(stream)); }
SITE void fetch(unsigned *to, CUdeviceptr from) { CHECK(driver.cuMemcpyDtoH_v2(to, from, sizeof *to)); }

int main(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
#define FIND(name) CHECK(!library || !(driver.name = dlsym(library, #name)));
  FUNCTIONS(FIND)

  CUdevice device;
  CUcontext context;
  CHECK(driver.cuInit(0));
  CHECK(driver.cuDeviceGet(&device, 0));
  CHECK(driver.cuCtxCreate_v2(&context, 0, device));
  CHECK(driver.cuModuleLoadData(&module, SIM_PTX_HEADER SIM_PTX_KERNEL("first") SIM_PTX_KERNEL("second") SIM_PTX_KERNEL("captured")));
  CHECK(driver.cuStreamCreate(&stream, 0));

  enum { PINNED = 1, ON_DEVICE = 1, READ_WRITE = 3 };
  CUmemAllocationProp properties = {.type = PINNED, .location = {ON_DEVICE, device}};
  CUmemGenericAllocationHandle memory;
  CUdeviceptr address;
  size_t size;
  CHECK(driver.cuMemGetAllocationGranularity(&size, &properties, 0));
  CHECK(driver.cuMemAddressReserve(&address, size, 0, 0, 0));
  CHECK(driver.cuMemCreate(&memory, size, &properties, 0));
  CHECK(driver.cuMemMap(address, size, 0, memory, 0));
  CHECK(driver.cuMemSetAccess(address, size, &(CUmemAccessDesc){properties.location, READ_WRITE}, 1));
  CHECK(driver.cuMemsetD32_v2(address, 42, 1));

  CUgraphExec built = instantiate(build()), captured = instantiate(capture());
  unsigned value;
  launch_built(built);
  await_stream();
  launch_captured(captured);
  fetch(&value, address);
  printf("%u\n", value);

  CHECK(driver.cuGraphExecDestroy(built));
  CHECK(driver.cuGraphExecDestroy(captured));
  CHECK(driver.cuMemUnmap(address, size));
  CHECK(driver.cuMemRelease(memory));
  CHECK(driver.cuMemAddressFree(address, size));
  CHECK(driver.cuCtxDestroy_v2(context));
}
