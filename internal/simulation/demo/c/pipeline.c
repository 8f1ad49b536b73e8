/* A small image-classifier training loop, with four planted problems marked PROBLEM.
 * Its kernels only take time. `pipeline --probe` prints the name of the GPU and exits. */
#include <sim_program.h>
#include <string.h>

enum { STEPS = 40, BATCH_BYTES = 1 << 20, WORKSPACE_BYTES = 1 << 20, CLASSES = 1000 };

static const char ptx[] = SIM_PTX_HEADER SIM_PTX_KERNEL("convolution") SIM_PTX_KERNEL("softmax_loss")
    SIM_PTX_KERNEL("weight_gradients") SIM_PTX_KERNEL("adam_update") SIM_PTX_KERNEL("top_classes");

struct model {
  CUfunction convolution, softmax_loss, weight_gradients, adam_update, top_classes;
  CUstream stream;
  CUdeviceptr input, loss, predictions;
  unsigned char *batch; /* pinned */
};

/* PROBLEM: the GPU has nothing to do while the host prepares the next batch. */
SITE void decode_images(unsigned char *batch, int step) {
  memset(batch, step, BATCH_BYTES);
  COMPUTE(8);
}

SITE void upload_batch(struct model *model) {
  CHECK(cuMemcpyHtoDAsync_v2(model->input, model->batch, BATCH_BYTES, model->stream));
}

SITE void forward(struct model *model) {
  for (int layer = 0; layer < 3; layer++) LAUNCH(model->convolution, 64, 256, model->stream, 1.5);
  LAUNCH(model->softmax_loss, 8, 256, model->stream, 0.5);
}

/* PROBLEM: reading the loss back on every step waits for the whole forward pass. */
SITE float read_loss(struct model *model) {
  float loss;
  CHECK(cuMemcpyDtoH_v2(&loss, model->loss, sizeof loss));
  return loss;
}

/* PROBLEM: freeing the workspace waits for everything on the device. */
SITE void backward(struct model *model) {
  CUdeviceptr workspace = device_memory(WORKSPACE_BYTES);
  for (int layer = 0; layer < 3; layer++) LAUNCH(model->weight_gradients, 64, 256, model->stream, 2.5);
  CHECK(cuMemFree_v2(workspace));
}

SITE void update_weights(struct model *model) { LAUNCH(model->adam_update, 32, 256, model->stream, 3); }

/* PROBLEM: this copy looks asynchronous, but blocks because its destination is not pinned. */
SITE void save_predictions(struct model *model, float *predictions) {
  LAUNCH(model->top_classes, 8, 256, model->stream, 0.5);
  CHECK(cuMemcpyDtoHAsync_v2(predictions, model->predictions, CLASSES * sizeof *predictions, model->stream));
}

SITE float train_step(struct model *model, int step) {
  float predictions[CLASSES];
  decode_images(model->batch, step);
  upload_batch(model);
  forward(model);
  float loss = read_loss(model);
  backward(model);
  update_weights(model);
  save_predictions(model, predictions);
  return loss;
}

SITE struct model build_model(void) {
  use_device(0);
  CUmodule module = load_module(ptx);
  return (struct model){
      .convolution = find_kernel(module, "convolution"),
      .softmax_loss = find_kernel(module, "softmax_loss"),
      .weight_gradients = find_kernel(module, "weight_gradients"),
      .adam_update = find_kernel(module, "adam_update"),
      .top_classes = find_kernel(module, "top_classes"),
      .stream = new_stream(0),
      .input = device_memory(BATCH_BYTES),
      .loss = device_memory(sizeof(float)),
      .predictions = device_memory(CLASSES * sizeof(float)),
      .batch = pinned_memory(BATCH_BYTES),
  };
}

static void print_device_name(void) {
  CUdevice device;
  char name[256];
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuDeviceGetName(name, sizeof name, device));
  puts(name);
}

/* evaluate.py loads this file as a library, and calls the next three functions. */
static struct model model;

void classify(void) { forward(&model); }

float fetch_score(void) { return read_loss(&model); }

void train(void) {
  model = build_model();
  double start = now_ms();
  for (int step = 0; step < STEPS; step++) train_step(&model, step);
  CHECK(cuCtxSynchronize());
  printf("trained for %d steps in %.0f ms\n", STEPS, now_ms() - start);
  fflush(stdout);
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "--probe") == 0) print_device_name();
  else train();
  return 0;
}
