// Functions shaped like the kernels of PyTorch, CUB and CUTLASS, for their mangled names.
#include <array>
#include <functional>

#define KERNEL __attribute__((noinline, used)) void
#define BODY { __asm__ volatile(""); }

KERNEL heavy(double) BODY
template <int> KERNEL first_use() BODY
template <typename, int> KERNEL tiled() BODY
namespace solver { KERNEL step(float *) BODY }
namespace { KERNEL private_step() BODY }

namespace c10 { struct Half {}; }

namespace at::native {
struct Operands {};
template <typename> struct CUDAFunctor_add {};
namespace binary_internal { template <typename> struct MulFunctor {}; }
template <typename, typename, typename, typename> struct BinaryFunctor {};
template <int, typename> struct TrivialOffsetCalculator {};
template <typename, typename, typename, int> struct ReduceOp {};
template <typename, typename, typename> struct MeanOps {};
namespace {
template <int> struct TensorListMetadata {};
template <typename, int, int> struct BinaryOpScalarFunctor {};
template <typename...> KERNEL multi_tensor_apply_kernel() BODY
}

template <int, typename, typename> KERNEL vectorized_elementwise_kernel() BODY
template <int, int, typename> KERNEL elementwise_kernel() BODY
template <typename...> KERNEL unrolled_elementwise_kernel() BODY
template <int, int, typename> KERNEL reduce_kernel() BODY
template <typename, typename, typename, int, bool, bool> KERNEL softmax_warp_forward() BODY

template <typename Operation> void gpu_kernel_impl_nocast(Operands &, const Operation &) {
	auto at_index = [](int) {};
	elementwise_kernel<128, 2, decltype(at_index)>();
}

void direct_copy_kernel_cuda(Operands &operands) {
	[&] {
		auto copy = [](c10::Half) {};
		gpu_kernel_impl_nocast(operands, copy);
		unrolled_elementwise_kernel<decltype(copy), std::array<char *, 2>, TrivialOffsetCalculator<1, unsigned>>();
	}();
}

void launch(Operands &operands) {
	using Multiply = BinaryFunctor<float, float, float, binary_internal::MulFunctor<float>>;
	vectorized_elementwise_kernel<4, CUDAFunctor_add<float>, std::array<char *, 3>>();
	vectorized_elementwise_kernel<4, Multiply, std::array<char *, 3>>();
	gpu_kernel_impl_nocast(operands, Multiply());
	reduce_kernel<512, 1, ReduceOp<float, MeanOps<float, float, float>, unsigned, 4>>();
	softmax_warp_forward<c10::Half, c10::Half, float, 9, false, true>();
	multi_tensor_apply_kernel<TensorListMetadata<2>, BinaryOpScalarFunctor<float, 2, 1>, std::divides<float>, float>();
}
} // namespace at::native

namespace cub::CUB_300104_SM_900::detail {
template <typename...> struct policy_hub { struct Policy1000; };
template <typename...> struct transform_iterator;
struct NullType;
template <typename...> KERNEL DeviceReduceKernel() BODY
template <typename...> KERNEL DeviceRadixSortOnesweepKernel() BODY
}

namespace cutlass {
template <typename...> struct GemmUniversal;
template <int> struct MainloopSm90TmaGmmaWarpSpecialized;
template <typename...> struct CollectiveEpilogueWithAVeryLongName;
template <typename> KERNEL device_kernel() BODY
}

struct square;

void train() {
	using namespace cub::CUB_300104_SM_900::detail;
	auto first = [](float &) {};
	auto second = [](float &) {};
	using Policy = policy_hub<float, NullType, unsigned long>::Policy1000;
	DeviceReduceKernel<Policy, transform_iterator<square, float *>, int, std::plus<float>>();
	DeviceReduceKernel<Policy, float *, decltype(first)>();
	DeviceReduceKernel<Policy, float *, decltype(second)>();
	DeviceRadixSortOnesweepKernel<Policy, float, NullType, unsigned long>();
	cutlass::device_kernel<cutlass::GemmUniversal<cutlass::MainloopSm90TmaGmmaWarpSpecialized<6>, cutlass::CollectiveEpilogueWithAVeryLongName<float>>>();
	first_use<1>();
	tiled<std::array<float, 3>, 256>();
}
