package wrappers

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The functions of a Library table are exported as stubs that only tell the
// router, in c/shared/libraries.c, which function was called and in what way.
const stubsHead = banner + `
#include "machine.h"
#undef linux
#undef unix
.macro export id, symbol
  .globl gb_stub_\id
  .type gb_stub_\id, %function
  .symver gb_stub_\id, \symbol
gb_stub_\id:
  stub \id
.endm
.section .note.GNU-stack, "", %progbits
.text
.globl gb_stubs, gb_stubs_end
.hidden gb_stubs, gb_stubs_end, gb_router
.balign 16
.cfi_startproc
gb_stubs:
`

// trampolinesEach is GB_TRAMPOLINES in c/shared/libraries.h.
const trampolinesEach = 4

// writeRoutes makes the stubs and the router's tables.
func (r *rendering) writeRoutes(routed []wrapper) {
	if len(routed) == 0 {
		return
	}
	stubs := bytes.NewBufferString(stubsHead)
	for way := range trampolinesEach {
		fmt.Fprintf(stubs, ".set id, %d\n.rept %d\n  stub id\n  .set id, id + 1\n.endr\n", way<<16|routed[0].number, len(routed))
	}
	var facts, order, versions bytes.Buffer
	var table *Table
	var names []string
	var ways []int
	var sonames string
	var failures map[string]int32
	type symbol struct {
		name string
		way  int
	}
	exported := make(map[symbol]bool, 3*len(routed))
	for _, w := range routed {
		if w.table != table {
			table, ways, names, sonames, failures = w.table, nil, w.table.symbolVersions(), w.table.sonames(), w.table.failures()
			for _, name := range names {
				ways = append(ways, trampolinesEach+r.version(name))
			}
		}
		for i, way := range ways {
			// Where tables share a symbol, the router chooses among them.
			if key := (symbol{w.Name, way}); !exported[key] {
				exported[key] = true
				fmt.Fprintf(stubs, "export %d, %s@%s\n", way<<16|w.number, w.Name, names[i])
			}
		}
		fmt.Fprintf(&facts, "  {\"%s\", %d, %d},\n", sonames, table.stackBytes(w.Function), failures[w.Result.Spelling])
	}
	stubs.WriteString("gb_stubs_end:\n.cfi_endproc\n")
	byName := make([]*wrapper, len(routed))
	for i := range routed {
		byName[i] = &routed[i]
	}
	slices.SortStableFunc(byName, func(a, b *wrapper) int { return strings.Compare(a.Name, b.Name) })
	for _, w := range byName {
		fmt.Fprintf(&order, "%d,", w.number)
	}
	for _, version := range r.versions[1:] {
		fmt.Fprintf(&versions, ", %q", version)
	}
	r.generated["stubs.S"] = stubs.Bytes()
	r.generated["routes.c"] = fmt.Appendf(nil, "%s#include \"libraries.h\"\nconst struct gb_library_function gb_library_functions[] = {\n%s};\n"+
		"const uint16_t gb_library_order[] = {%s};\nconst char *const gb_symbol_versions[] = {NULL%s};\n", banner, &facts, &order, &versions)
}

// symbolVersions lists those that callers may ask for. The first stands for none.
func (t *Table) symbolVersions() []string {
	versions := []string{firstVersion}
	for _, release := range t.Releases {
		versions = append(append(versions, release.Soname), release.Versions...)
	}
	// A linker script cannot spell these, so no library has them.
	return slices.DeleteFunc(versions, func(version string) bool { return strings.ContainsAny(version, "+-") })
}

func (t *Table) sonames() string {
	var list string
	for _, release := range t.Releases {
		list += release.Soname + `\0`
	}
	return list
}

var statusName = regexp.MustCompile(`(?i)status|result|return|error`)

// failures returns an error code for each type of result that has one.
func (t *Table) failures() map[string]int32 {
	codes := map[string]int32{}
	for _, enum := range t.Enums {
		if i := slices.IndexFunc(enum.Values, func(v EnumValue) bool { return v.Value != 0 }); i >= 0 && statusName.MatchString(enum.Name) {
			codes[enum.Name] = int32(enum.Values[i].Value)
		}
	}
	return codes
}
