// C++ frames above a launch. It is linked to plugin.c's library.
#include <functional>
#include <vector>

extern "C" void plugin_run();

namespace model {

template <typename Weight> struct Layer {
  __attribute__((noinline)) void forward(const std::function<void()> &next) {
    next();
    calls++;
  }
  int calls = 0;
};

struct Network {
  __attribute__((noinline)) void operator()(std::vector<int> &) {
    layer.forward(plugin_run);
    layer.calls++;
  }
  Layer<float> layer;
};

} // namespace model

int main() {
  std::vector<int> batch;
  model::Network network;
  network(batch);
  return network.layer.calls - 2;
}
