# Needs Go and a C compiler. TESTFLAGS is passed to go test: make test TESTFLAGS=-race

.PHONY: build demo test test-arm64 sanitize bench packages

# -E is target.LinkFlag, which lets the program inherit ignored and blocked signals.
COMMIT = $(shell test -e .git && git describe --always --dirty --abbrev=40 --exclude='*')
build:
	CGO_ENABLED=0 go build -trimpath -ldflags='-E=gpublame/internal/capture/target.entry -X=main.commit=$(COMMIT)' \
		-o build/gpublame ./cmd/gpublame

# A tarball, a .deb and a wheel, in build/packages; see docs/install.md. For Grace: make packages ARCH=arm64
packages:
	CGO_ENABLED=0 go run -trimpath ./tools/packages $(if $(filter command line,$(origin ARCH)),-arch $(ARCH))

demo: build
	build/gpublame demo

# Packages take turns, since the end-to-end tests check times. No result is
# cached, since Go cannot see what those tests build and run.
test:
	go test -p 1 -count 1 $(TESTFLAGS) ./...

# The usual tests, with gpublame and the programs built for arm64 and run by qemu; see docs/arm64.md.
ARM64_TESTS = InlinedFramesHave|AwkwardFrames|DeepRecursion|ManyDistinct|EndsAtOnce|AutogradStacks|EveryRoute|LookupsAnswer|AnotherInterposer
ARM64_TESTS := $(ARM64_TESTS)|EveryKindOf(Launch|Copy)|ALibraryCall|ASignatureThat|EachPlugin|AProbeFor|EveryShape|HooksSee
ARM64_TESTS := $(ARM64_TESTS)|Trace(ShowsArg|Nests|OfALibrary|Survives)|Every.*Unchanged
test-arm64:
	GOARCH=arm64 CGO_ENABLED=0 go build -trimpath -ldflags=-E=gpublame/internal/capture/target.entry -o build/gpublame-arm64 ./cmd/gpublame
	GPUBLAME_CFLAGS="$$GPUBLAME_CFLAGS -mbranch-protection=standard" GPUBLAME_TEST_BINARY=$(CURDIR)/build/gpublame-arm64 \
		go test -p 1 -count 1 $(TESTFLAGS) ./e2e ./wrappers -run '$(ARM64_TESTS)' -skip OnHardware \
		-exec 'env CC=aarch64-linux-gnu-gcc LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib'

# The tests that run the C, with all of it built under AddressSanitizer and UBSan. Those that are
# skipped need what a sanitizer changes: small stacks, tail calls, dlopen and dlsym, where libraries land.
sanitize: export GPUBLAME_CFLAGS += -fsanitize=address,undefined -fno-sanitize-recover=all
sanitize: export ASAN_OPTIONS = detect_leaks=0:verify_asan_link_order=0:handle_segv=0
sanitize:
	go test -p 1 -count 1 $(TESTFLAGS) ./e2e ./wrappers ./internal/symbols/python ./internal/simulation \
		-skip 'WithSanitizers|AStaticProgram|TinyCoroutine|Neighbours|InAnothersPlace|LosesThePreload|TheLibrary(Needs|Exports)|Interposer/HOOK_DLSYM|EveryWrapper/\*'

bench:
	go test -p 1 -run '^$$' -bench . ./...
