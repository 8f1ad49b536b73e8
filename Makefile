# Needs Go and a C compiler. TESTFLAGS is passed to go test: make test TESTFLAGS=-race

.PHONY: build demo test bench

# The flag is target.LinkFlag, which lets the program inherit ignored and blocked signals.
build:
	CGO_ENABLED=0 go build -ldflags=-E=gpublame/internal/target.entry -o build/gpublame ./cmd/gpublame

demo: build
	build/gpublame demo

# Packages take turns, since the end-to-end tests check times. No result is
# cached, since Go cannot see what those tests build and run.
test:
	go test -p 1 -count 1 $(TESTFLAGS) ./...

bench:
	go test -p 1 -run '^$$' -bench . ./...
