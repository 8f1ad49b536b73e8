package skiplist

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"gpublame/internal/platform/listfile"
)

//go:embed equivalents.txt
var equivalentsText string

// linkEquivalents pairs runtime functions with the driver functions that they use.
// A statically linked runtime cannot be wrapped, so those are all that is seen of it.
func (l *List) linkEquivalents(text string) error {
	var listed []*function
	for _, line := range listfile.Entries(text) {
		names := listfile.Words(line)
		runtime := l.functions[names[0]]
		if runtime == nil || !runtime.isRuntime {
			return fmt.Errorf("equivalents: %s is not a runtime function", names[0])
		}
		listed = append(listed, runtime)
		for _, name := range names[1:] {
			driver := l.functions[name]
			if driver == nil || driver.isRuntime {
				return fmt.Errorf("equivalents: %s is not a driver function", name)
			}
			runtime.equivalents, driver.equivalents = append(runtime.equivalents, driver), append(driver.equivalents, runtime)
		}
	}
	for name, runtime := range l.functions {
		if !runtime.isRuntime || slices.Contains(listed, runtime) {
			continue
		}
		// A function from a user's table of a newer runtime may have none.
		if driver := l.functions["cu"+strings.TrimPrefix(name, "cuda")]; driver != nil {
			runtime.equivalents, driver.equivalents = []*function{driver}, slices.Insert(driver.equivalents, 0, runtime)
		}
	}
	return nil
}

// Intercepted returns what the preloaded library should do for a driver
// function: its own role, raised to that of an equivalent which the user has
// changed. A role of its own stays, since other callers need those operands.
func (l *List) Intercepted(driverSymbol string) Role {
	if driver := l.find(driverSymbol); driver != nil {
		return driver.raised()
	}
	return Skipped
}

// Effective returns the final role of a driver call that was made from a
// runtime function, or directly if runtimeName is "". A user's change to the
// runtime function wins, unless the user has skipped the driver function.
func (l *List) Effective(driverSymbol, runtimeName string) Role {
	driver, runtime := l.find(driverSymbol), l.find(runtimeName)
	switch {
	case driver == nil:
		return Skipped
	case runtime == nil || !runtime.isRuntime || !runtime.changed() || driver.skippedByUser():
		return driver.current
	case runtime.current == Skipped || slices.Contains(runtime.equivalents, driver):
		return runtime.current
	case runtime.current == Flagged && driver.current.ServesBlame() && driver.current == runtime.builtin:
		// The runtime did the work through a function that the equivalents do not list.
		return Flagged
	}
	// An incidental call, such as a module load inside a launch.
	return driver.current
}

// EffectiveUnnamed is Effective for a caller that has no symbols. It assumes
// the driver function's usual equivalent, so that skipping a rare function such as
// cudaMemcpyToSymbol does not lose every copy. Any equivalent can still raise the result.
func (l *List) EffectiveUnnamed(driverSymbol string) Role {
	driver := l.find(driverSymbol)
	if driver == nil {
		return Skipped
	}
	if !driver.isRuntime && len(driver.equivalents) > 0 && driver.equivalents[0].changed() {
		return l.Effective(driverSymbol, driver.equivalents[0].name)
	}
	return driver.raised()
}

func (f *function) skippedByUser() bool { return f.current == Skipped && f.changed() }

func (f *function) raised() Role {
	role := f.current
	if f.isRuntime || f.skippedByUser() {
		return role
	}
	for _, runtime := range f.equivalents {
		if runtime.changed() && !role.ServesBlame() {
			role = max(role, runtime.current)
		}
	}
	return role
}
