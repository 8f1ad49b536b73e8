package wrappers

import (
	_ "embed"
	"slices"
	"strings"
)

//go:generate go run ./generate tables

var (
	//go:embed tables/driver.tsv
	driverText string
	//go:embed tables/runtime12.tsv
	runtime12Text string
	//go:embed tables/runtime13.tsv
	runtime13Text string
)

// Tables returns the built-in tables: the driver's, then that of each major
// version of the runtime. The caller owns the result.
func Tables() []Table {
	var tables []Table
	for _, text := range []string{driverText, runtime12Text, runtime13Text} {
		table, err := ParseTable(text)
		if err != nil {
			panic("a built-in table is damaged; run go generate: " + err.Error())
		}
		tables = append(tables, table)
	}
	return tables
}

// Struct returns the layout of the type with this spelling.
func (t *Table) Struct(name string) (Struct, bool) {
	i, found := slices.BinarySearchFunc(t.Structs, name, func(s Struct, name string) int {
		return strings.Compare(s.Name, name)
	})
	if !found {
		return Struct{}, false
	}
	return t.Structs[i], true
}

// BaseName returns the name that a program's source uses for a symbol:
// cuMemcpyDtoH for cuMemcpyDtoH_v2_ptds.
func BaseName(symbol string) string {
	symbol = strings.TrimSuffix(strings.TrimSuffix(symbol, "_ptsz"), "_ptds")
	stem := strings.TrimRight(symbol, "0123456789")
	if base, versioned := strings.CutSuffix(stem, "_v"); versioned && stem != symbol {
		return base
	}
	return symbol
}
