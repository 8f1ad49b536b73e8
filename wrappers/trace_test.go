package wrappers_test

import (
	"bytes"
	"path/filepath"
	"testing"

	"gpublame/internal/testkit/harness"
	"gpublame/wrappers"
)

// The callers' pointers lead nowhere, so this also shows that none is followed blindly.
//
//gpublame:also arm64
func TestEveryTracedCallPassesUnchangedAndHasItsLine(t *testing.T) {
	harness.Slow(t)
	for _, tables := range [][]wrappers.Table{wrappers.Tables(), libraryTables(t, "all")} {
		echo := buildEcho(t, tables)
		flags := []string{"trace", "--wrap", "all", "--dump-modules", "modules", "-o", "log"}
		run := harness.Gpublame(t, append(flags, echo.command...)...).With(echo.libraryPath).Succeed()
		log := harness.ReadFile(t, filepath.Join(run.Dir, "log"))
		if wrapped, lines := run.Printed(t, "wrapped"), bytes.Count(log, []byte(">\n")); wrapped != echo.calls || float64(lines) != echo.calls {
			t.Errorf("%g calls came from a wrapper, and %d have a line; want %g of each\n%s", wrapped, lines, echo.calls, run.Stderr)
		}
	}
}
