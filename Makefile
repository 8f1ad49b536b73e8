# Needs Go and a C compiler. TESTFLAGS is passed to go test: make test TESTFLAGS=-race

.PHONY: build demo test test-race test-arm64 sanitize bench packages

# -E is target.LinkFlag, which lets the program inherit ignored and blocked signals.
COMMIT = $(shell test -e .git && git describe --always --dirty --abbrev=40 --exclude='*')
build:
	CGO_ENABLED=0 go build -trimpath -ldflags='-E=gpublame/internal/capture/target.entry -X=main.commit=$(COMMIT)' \
		-o build/gpublame ./cmd/gpublame

# A tarball, a .deb and a wheel, in build/packages; see docs/guide/install.md. For Grace: make packages ARCH=arm64
packages:
	CGO_ENABLED=0 go run -trimpath ./tools/packages $(if $(filter command line,$(origin ARCH)),-arch $(ARCH))

demo: build
	build/gpublame demo

# The end-to-end tests run alone, since some check times. No result is
# cached, since Go cannot see what the tests build and run.
test:
	go test -count 1 $(TESTFLAGS) $$(go list ./... | grep -vx gpublame/e2e)
	go test -count 1 $(TESTFLAGS) ./e2e

# $(call test-marked,MARKS) runs the tests that have one of these marks; see docs/contributing/testing.md.
test-marked = tests=$$(go run ./tools/marked $(1)) && go test -p 1 -count 1 $$tests $(TESTFLAGS)

# The race detector triples a test's time, so it gets the packages that start goroutines, and the marked tests.
CONCURRENT = $(shell git grep -lE '^\s*go |\.Go\b' -- '*.go' ':!*_test.go' ':!tools' ':!internal/testkit' | xargs dirname | sort -u)
test-race: export CGO_ENABLED = 1
test-race:
	go test -race -short -count 1 $(TESTFLAGS) $(addprefix ./,$(or $(CONCURRENT),$(error no package starts a goroutine)))
	$(call test-marked,race) -race

# With gpublame and the programs built for arm64 and run by qemu; see docs/contributing/arm64.md.
test-arm64: MARKS = arm64 arm64-ci
test-arm64: export GPUBLAME_CFLAGS += -mbranch-protection=standard
test-arm64: export GPUBLAME_TEST_BINARY = $(CURDIR)/build/gpublame-arm64
test-arm64:
	GOARCH=arm64 CGO_ENABLED=0 go build -trimpath -ldflags=-E=gpublame/internal/capture/target.entry -o $$GPUBLAME_TEST_BINARY ./cmd/gpublame
	$(call test-marked,$(MARKS)) -exec 'env CC=aarch64-linux-gnu-gcc LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib'

# With all the C built under AddressSanitizer and UBSan: every test that runs it, or those with MARKS=sanitizers.
sanitize: export GPUBLAME_CFLAGS += -fsanitize=address,undefined -fno-sanitize-recover=all
sanitize: export ASAN_OPTIONS = detect_leaks=0:verify_asan_link_order=0:handle_segv=0
sanitize:
	$(if $(MARKS),$(call test-marked,$(MARKS)),go test -p 1 -count 1 $(TESTFLAGS) ./e2e ./wrappers ./internal/symbols/python ./internal/simulation)

bench:
	go test -p 1 -run '^$$' -bench . ./...
