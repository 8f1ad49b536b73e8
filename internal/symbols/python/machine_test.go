package python

import (
	"debug/elf"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/symbols/elffile"
)

func TestFunctionsAreFoundWithoutTheirSymbols(t *testing.T) {
	eachPython(t, func(t *testing.T, python interpreter) {
		reference, err := elf.Open(python.Module)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = reference.Close() }()
		symbols, err := reference.Symbols()
		if err != nil {
			t.Skipf("%s has no symbols to compare with", python.Module)
		}
		file, err := elffile.Open(python.Module)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = file.Close() }()
		got := readMachineCode(file)

		var collectors int
		for _, symbol := range symbols {
			if elf.ST_TYPE(symbol.Info) != elf.STT_FUNC || symbol.Size == 0 {
				continue
			}
			function, _, _ := strings.Cut(symbol.Name, ".")
			// A part of a few instructions only aborts.
			if isLoop := got.evalLoop.holds(symbol.Value); isLoop != (function == evalLoopSymbol) && (isLoop || symbol.Size > 100) {
				t.Errorf("%s is taken for the eval loop: %t", symbol.Name, isLoop)
			}
			if got.collector.holds(symbol.Value) {
				if collectors++; !slices.Contains(collectorSymbols, function) {
					t.Errorf("%s is taken for the collector", symbol.Name)
				}
			}
		}
		if collectors == 0 {
			t.Error("the collector was not found")
		}
	})
}
