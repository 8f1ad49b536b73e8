package trace

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"gpublame/wrappers"
)

// Filter is a list of globs, of which those that start with "!" leave out. A name
// covers its _v2 and _ptsz forms, and the __cudaLaunchKernel that <<<…>>> compiles to.
// Later globs win.
type Filter []string

func matches(glob, symbol string) bool {
	base := wrappers.BaseName(symbol)
	return slices.ContainsFunc([]string{symbol, base, strings.TrimPrefix(base, "__")}, func(name string) bool {
		matched, _ := path.Match(glob, name)
		return matched
	})
}

func (f Filter) keeps(symbol string) bool {
	for _, glob := range slices.Backward(f) {
		if glob, leavesOut := strings.CutPrefix(glob, "!"); matches(glob, symbol) {
			return !leavesOut
		}
	}
	return len(f) == 0 || strings.HasPrefix(f[0], "!")
}

// check refuses a glob that would silently show nothing.
func (f Filter) check(functions []wrappers.Function) error {
	for _, written := range f {
		glob, leavesOut := strings.CutPrefix(written, "!")
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("the filter %q is not a valid glob", written)
		}
		if !leavesOut && !slices.ContainsFunc(functions, func(function wrappers.Function) bool { return matches(glob, function.Name) }) {
			return fmt.Errorf("the filter %q matches no function; write a name or a glob such as 'cuMem*', and add --wrap for libraries beyond the driver and the runtime", written)
		}
	}
	return nil
}
