// About 1.2 MB of DWARF. A large program is this unit, linked many times over.
#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

extern "C" void launch_at(int depth);

namespace {

template <int Depth> struct Item {
  std::string name;
  std::vector<double> values;
  bool operator<(const Item &other) const { return name < other.name; }
};

template <int Depth> __attribute__((noinline)) int stage(int seed) {
  std::map<Item<Depth>, std::shared_ptr<std::deque<Item<Depth>>>> queues;
  std::unordered_map<int, Item<Depth>> items;
  for (int i = 0; i < 3; i++) {
    items[i].name = std::to_string(seed + i);
    queues[items[i]] = std::make_shared<std::deque<Item<Depth>>>(2);
  }
  std::for_each(queues.begin(), queues.end(), [](auto &) { launch_at(Depth); });
  if constexpr (Depth > 0) return stage<Depth - 1>(seed + 1) + queues.size();
  return items.size();
}

__attribute__((used, section("units"))) int (*const entry)(int) = stage<7>;

} // namespace
