package unwind

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/testkit/fixture"
)

// dump is a line of the output of testdata/stacks.c.
type dump struct {
	Registers
	Scene, Memory, Maps string
	Callers             []uint64
}

type module struct {
	fixture.Mapping
	table *Table
	bias  uint64
}

type process struct {
	dumps   []dump
	modules []module
	rules   map[uint64]Rule
}

func runStacks(t testing.TB, compiler, flags string) *process {
	library := fixture.Build(t, compiler, flags+" -shared -fPIC testdata/library.c")
	program := fixture.Build(t, compiler, flags+" -pthread -rdynamic testdata/stacks.c", library)
	command := []string{program}
	if compiler == fixture.ARM64Compiler {
		t.Setenv("QEMU_LD_PREFIX", fixture.ARM64Root)
		command = []string{fixture.Emulator, program}
	}
	p := &process{rules: map[uint64]Rule{}}
	for output := json.NewDecoder(bytes.NewReader(fixture.Run(t, command[0], command[1:]...))); output.More(); {
		var d dump
		if err := output.Decode(&d); err != nil {
			t.Fatal(err)
		}
		if d.Scene != "" {
			p.dumps = append(p.dumps, d)
		}
		for _, mapping := range fixture.Mappings(d.Maps) {
			if strings.HasPrefix(mapping.Path, "/") {
				file := fixture.Open(t, mapping.Path)
				bias, _ := file.Bias(mapping.Start, mapping.Offset)
				p.modules = append(p.modules, module{mapping, NewTable(file), bias})
			}
		}
	}
	return p
}

func (p *process) module(address uint64) (*Table, uint64) {
	for _, m := range p.modules {
		if m.Start <= address && address < m.End {
			return m.table, m.bias
		}
	}
	return nil, 0
}

func (p *process) rule(address uint64) Rule {
	rule, ok := p.rules[address]
	if !ok {
		rule = Rule{CFABase: Unusable}
		if table, bias := p.module(address); table != nil {
			rule = table.Rule(address - bias)
		}
		p.rules[address] = rule
	}
	return rule
}

func (d dump) snapshot() Snapshot {
	stack, _ := hex.DecodeString(d.Memory)
	return Snapshot{Registers: d.Registers, Exact: strings.HasPrefix(d.Scene, "step"), Stack: stack}
}

// lookupAddresses converts what backtrace() gave.
func (p *process) lookupAddresses(pcs []uint64) []uint64 {
	var addresses []uint64
	exact := false
	for _, pc := range pcs {
		if !exact {
			pc--
		}
		addresses, exact = append(addresses, pc), p.rule(pc).Signal
	}
	return addresses
}

func TestWalksAgreeWithBacktrace(t *testing.T) {
	for _, build := range [][2]string{
		{"gcc", "-O2 -fomit-frame-pointer"},
		{"gcc", "-O0"},
		{"gcc", "-O2 -fno-omit-frame-pointer -fexceptions -fstack-clash-protection -fcf-protection"},
		{"gcc", "-Os -s -no-pie -Wl,-z,now"},
		{"clang", "-O0"},
		{"clang", "-O2 -fno-omit-frame-pointer"},
	} {
		t.Run(fmt.Sprint(build), func(t *testing.T) {
			runStacks(t, build[0], build[1]).check(t)
		})
	}
}

func (p *process) check(t *testing.T) {
	counts := map[string]int{}
	for _, d := range p.dumps {
		counts[d.Scene]++
		s := d.snapshot()
		if s.Exact {
			p.checkStep(t, d)
			continue
		}
		want := p.lookupAddresses(append([]uint64{d.PC}, d.Callers...))
		wantComplete := len(want) <= MaxFrames
		want = want[:min(len(want), MaxFrames)]
		if got, complete := Walk(s, p.rule, nil); !slices.Equal(got, want) || complete != wantComplete {
			t.Errorf("%s: Walk = %x, %v, want %x, %v", d.Scene, got, complete, want, wantComplete)
		}
		s.FP, s.Module = 0, p.module
		if got, complete := WalkWithoutFP(s, p.rule, nil); !slices.Equal(got, want) || complete != wantComplete {
			t.Errorf("%s: WalkWithoutFP = %x, %v, want %x, %v", d.Scene, got, complete, want, wantComplete)
		}
	}
	if len(counts) != 17 || counts["step"] < 20 {
		t.Errorf("stacks by scene: %v", counts)
	}
}

// checkStep checks a stack taken at one instruction, of which the outer frames are known.
func (p *process) checkStep(t *testing.T, d dump) {
	got, complete := Walk(d.snapshot(), p.rule, nil)
	// For a few instructions, a function that realigns the stack has its CFA in a third register.
	if d.Scene == "step aligned" && p.rule(d.PC).CFABase == Unusable {
		if complete || !slices.Equal(got, []uint64{d.PC}) {
			t.Errorf("%s: Walk with no rule = %x, %v", d.Scene, got, complete)
		}
		return
	}
	outer := p.lookupAddresses(d.Callers)
	const deepest = 5 // step_through, the function, via_plt, through_library, nothing
	if inner := len(got) - len(outer); !complete || inner < 1 || inner > deepest || got[0] != d.PC || !slices.Equal(got[inner:], outer) {
		t.Errorf("%s at %x: Walk = %x, %v, want it to end in %x", d.Scene, d.PC, got, complete, outer)
	}
}

func BenchmarkWalk(b *testing.B) {
	p := runStacks(b, "gcc", "-O0")
	into := make([]uint64, 0, MaxFrames)
	for _, d := range p.dumps {
		if d.Scene != "deep" && d.Scene != "stale alloca" {
			continue
		}
		s := d.snapshot()
		s.Module = p.module
		b.Run(d.Scene, func(b *testing.B) {
			for b.Loop() {
				Walk(s, p.rule, into)
			}
		})
		b.Run(d.Scene+" without fp", func(b *testing.B) {
			for b.Loop() {
				WalkWithoutFP(s, p.rule, into)
			}
		})
	}
}
