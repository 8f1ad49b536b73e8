package stacks

import (
	"testing"

	"gpublame/internal/capture/shared"
)

func TestAMirrorIsReadAcrossPagesAndAroundItsEnd(t *testing.T) {
	var mirror Mirror
	mirror.Update(shared.MirrorSize-3, []byte("abc"))
	mirror.Update(1, []byte("def"))
	mirror.Update(2, []byte("E"))
	for address, want := range map[uint64]string{
		7*shared.MirrorSize - 4: "\x00abc\x00dEf",
		3*mirrorPage - 4:        "\x00\x00\x00\x00\x00\x00\x00\x00",
	} {
		got := []byte("leftover")
		if mirror.read(address, got); string(got) != want {
			t.Errorf("at %#x the mirror holds %q, want %q", address, got, want)
		}
	}
}

func TestAMirrorRefusesAPieceThatIsOutOfRange(t *testing.T) {
	for offset, want := range map[uint32]bool{mirrorPage - 8: true, mirrorPage - 7: false, shared.MirrorSize: false, 1<<32 - 8: false} {
		if got := new(Mirror).Update(offset, make([]byte, 8)); got != want {
			t.Errorf("Update at %#x = %t, want %t", offset, got, want)
		}
	}
}
