// Each frame's thumbnail is downloaded with cudaMemcpyAsync, which blocks all the same
// because a std::vector is not pinned. The fixed form downloads into pinned memory.
// nvcc -O2 -g -arch=native pageable_copy.cu -o pageable_copy && ./pageable_copy [fixed]
#include "common.cuh"

constexpr int kThumbnail = 4096;

int main(int argc, char **argv) {
  float *image = device_floats(kPixels), *strength = device_floats(1);
  std::vector<float> pageable(kFrames * kThumbnail), noise(kFrames);
  float *thumbnails = wants_fixed(argc, argv) ? pinned_floats(pageable.size()) : pageable.data();
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

  run_frames([&](int frame) {
    denoise<<<kBlocks, kThreads, 0, stream>>>(image, image, strength);
    float *thumbnail = thumbnails + frame * kThumbnail;
    CHECK(cudaMemcpyAsync(thumbnail, image, kThumbnail * sizeof *image, cudaMemcpyDeviceToHost, stream));  // PROBLEM
    noise[frame] = estimate_noise(frame);
  });
}
