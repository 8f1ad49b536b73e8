// Frames are filtered on a stream of their own, but a plain cudaMemcpy of an unrelated
// counter goes through the legacy default stream, and so waits for them. The fixed form
// creates the stream as non-blocking.
// nvcc -O2 -g -arch=native legacy_stream.cu -o legacy_stream && ./legacy_stream [fixed]
#include "common.cuh"

int main(int argc, char **argv) {
  float *image = device_floats(kPixels), *strength = device_floats(1), *progress = device_floats(1);
  std::vector<float> noise(kFrames);
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, wants_fixed(argc, argv) ? cudaStreamNonBlocking : cudaStreamDefault));

  run_frames([&](int frame) {
    denoise<<<kBlocks, kThreads, 0, stream>>>(image, image, strength);
    float done = float(frame) / kFrames;
    CHECK(cudaMemcpy(progress, &done, sizeof done, cudaMemcpyHostToDevice));  // PROBLEM
    noise[frame] = estimate_noise(frame);
  });
}
