package headers

import (
	"runtime"
	"testing"

	"modernc.org/cc/v4"
)

func TestAMembersAlignmentIsToldFromThatOfTheWhole(t *testing.T) {
	const source = `
		typedef struct { long a, b; } __attribute__((aligned(16))) pair;
		pair whole;
		struct { pair inner; } nested;
		struct { pair many[3]; } large;`
	abi, err := cc.NewABI(runtime.GOOS, runtime.GOARCH)
	if err != nil {
		t.Fatal(err)
	}
	unit, err := cc.Translate(&cc.Config{ABI: abi}, []cc.Source{{Name: "test.h", Value: "int __predefined_declarator; typedef unsigned long size_t;" + source}})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"whole": false, "nested": true, "large": false} {
		if got := travelsByMembersAlignment(unit.Scope.Nodes[name][0].(*cc.Declarator).Type()); got != want {
			t.Errorf("%s: got %t, want %t", name, got, want)
		}
	}
}
