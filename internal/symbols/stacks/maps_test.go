package stacks

import (
	"slices"
	"strings"
	"testing"
)

const someMaps = `55d0c0a00000-55d0c0a02000 r--p 00000000 fe:00 12      /my apps/app
55d0c0a02000-55d0c0a07000 r-xp 00002000 fe:00 12      /my apps/app
7f0000000000-7f0000001000 rwxp 00000000 00:00 0 
7ffd00000000-7ffd00002000 r-xp 00000000 00:00 0       [vdso]
`

func TestMapsGiveTheCodeThatHasAFile(t *testing.T) {
	want := []mapping{{0x55d0c0a02000, 0x55d0c0a07000, 0x2000, "/my apps/app"}, {0x7ffd00000000, 0x7ffd00002000, 0, vdsoPath}}
	if got := parseMaps(someMaps); !slices.Equal(got, want) {
		t.Errorf("parseMaps = %x, want %x", got, want)
	}
}

func FuzzMaps(f *testing.F) {
	f.Add(someMaps)
	f.Fuzz(func(t *testing.T, text string) {
		for _, m := range parseMaps(text) {
			if m.path != vdsoPath && m.path[0] != '/' || strings.Contains(m.path, "\n") {
				t.Errorf("a mapping has the path %q", m.path)
			}
		}
	})
}
