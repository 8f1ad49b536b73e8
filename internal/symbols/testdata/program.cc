// Prints an address inside each of some calls. The test finds lines by their comments.
#include <cstdio>

#define INLINE inline __attribute__((always_inline))
#define REAL __attribute__((noinline))
#define KEEP __asm__ volatile("" : : : "memory")

REAL static void here(const char *place) {
	std::printf("%s %p\n", place, static_cast<char *>(__builtin_return_address(0)) - 1);
}

namespace outer {
template <typename T> struct Box {
	INLINE void open(const char *place) {
		here(place); // open
		KEEP;
	}
};

namespace {
struct Hidden {
	struct Inner;
};
struct Hidden::Inner {
	static INLINE void pass(const char *place) {
		Box<int>().open(place); // pass
		KEEP;
	}
};
} // namespace

REAL void nested() {
	for (volatile int i = 0; i < 1; i = i + 1) {
		const char *place = "nested";
		Hidden::Inner::pass(place); // nested
	}
}

REAL void with_lambda() {
	auto call = [](const char *place) __attribute__((always_inline)) {
		here(place); // in lambda
		KEEP;
	};
	call("lambda"); // with_lambda
}
} // namespace outer

// The linker drops this, and its debug information then starts at address 0.
void unused() { __asm__ volatile(".skip 100000, 0x90"); }

int main() {
	outer::nested();
	outer::with_lambda();
	here("main"); // main
	KEEP;
}
