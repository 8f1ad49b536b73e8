// A scratch buffer is allocated and freed for each frame, and cudaFree waits for the
// whole device. The fixed form keeps one buffer.
// nvcc -O2 -g -arch=native free_in_loop.cu -o free_in_loop && ./free_in_loop [fixed]
#include "common.cuh"

int main(int argc, char **argv) {
  bool fixed = wants_fixed(argc, argv);
  float *image = device_floats(kPixels), *strength = device_floats(1), *kept = device_floats(kPixels);
  std::vector<float> noise(kFrames);

  run_frames([&](int frame) {
    float *scratch = kept;
    if (!fixed) CHECK(cudaMalloc(&scratch, kPixels * sizeof *scratch));
    denoise<<<kBlocks, kThreads>>>(image, scratch, strength);
    CHECK(cudaMemcpyAsync(image, scratch, kPixels * sizeof *image, cudaMemcpyDeviceToDevice));
    if (!fixed) CHECK(cudaFree(scratch));  // PROBLEM
    noise[frame] = estimate_noise(frame);
  });
}
