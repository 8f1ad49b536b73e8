// What the CUDA examples share: a device-side filter, host-side input, and a timer.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#define CHECK(call)                                                     \
  do {                                                                  \
    if (cudaError_t status = (call)) {                                  \
      fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(status));   \
      exit(1);                                                          \
    }                                                                   \
  } while (0)

constexpr int kFrames = 200, kPixels = 1 << 22, kThreads = 256, kBlocks = kPixels / kThreads;

// Several milliseconds of arithmetic on an H100.
__global__ void denoise(const float *in, float *out, const float *strength) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = in[i], gain = *strength;
  for (int pass = 0; pass < 1500; pass++) value = sinf(value * gain + pass);
  out[i] = value;
}

// A few milliseconds of host work that does not depend on the GPU's results.
__attribute__((noinline)) inline float estimate_noise(int frame) {
  std::mt19937 random(frame);
  std::vector<float> readings(40000);
  for (float &reading : readings) reading = random() / 4294967296.0f;
  std::sort(readings.begin(), readings.end());
  return readings[readings.size() / 2];
}

inline float *device_floats(size_t count) {
  float *memory;
  CHECK(cudaMalloc(&memory, count * sizeof *memory));
  CHECK(cudaMemset(memory, 0, count * sizeof *memory));
  return memory;
}

inline float *pinned_floats(size_t count) {
  float *memory;
  CHECK(cudaMallocHost(&memory, count * sizeof *memory));
  return memory;
}

inline bool wants_fixed(int argc, char **argv) { return argc > 1 && strcmp(argv[1], "fixed") == 0; }

template <class Step> void run_frames(Step step) {
  CHECK(cudaDeviceSynchronize());
  auto start = std::chrono::steady_clock::now();
  for (int frame = 0; frame < kFrames; frame++) step(frame);
  CHECK(cudaDeviceSynchronize());
  printf("seconds=%.4f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
