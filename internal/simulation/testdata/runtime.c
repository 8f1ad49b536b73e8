/* Uses the runtime alone, and prints what came back from the device. */
#include <sim_program.h>
#include <sim_runtime.h>

int main(void) {
  cudaLibrary_t library;
  cudaKernel_t kernel;
  cudaStream_t stream;
  cudaEvent_t start, end;
  void *device, *arguments[] = {&(uint64_t){2000000}};
  dim3 grid = {2, 3, 4}, block = {8, 4, 2};
  char text[8] = "";
  float ms;
  CHECK(cudaLibraryLoadData(&library, SIM_PTX_HEADER SIM_PTX_KERNEL("spin"), NULL, NULL, 0, NULL, NULL, 0));
  CHECK(cudaLibraryGetKernel(&kernel, library, "spin"));
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&end));
  CHECK(cudaMalloc(&device, sizeof text));

  CHECK(cudaEventRecord(start, stream));
  CHECK(cudaLaunchKernel(kernel, grid, block, arguments, 0, stream));
  CHECK(__cudaLaunchKernel(kernel, grid, block, arguments, 0, NULL));
  CHECK(cudaLaunchKernelExC_ptsz(&(cudaLaunchConfig_t){.gridDim = grid, .blockDim = block}, kernel, arguments));
  CHECK(cudaEventRecord(end, NULL));
  CHECK(cudaMemsetAsync(device, '-', 4, stream));
  CHECK(cudaMemcpyAsync(device, "ok", 2, cudaMemcpyHostToDevice, stream));
  CHECK(cudaMemcpy(text, device, 4, cudaMemcpyDefault));
  CHECK(cudaEventElapsedTime(&ms, start, end));
  CHECK(cudaFree(device));
  CHECK(cudaDeviceSynchronize());

  cudaLaunchKernel(kernel, grid, (dim3){8, 4, 64}, arguments, 0, stream);
  printf("text=%s ran_in_turn=%d oversized_block=%d\n", text, ms >= 6, cudaGetLastError());
}
