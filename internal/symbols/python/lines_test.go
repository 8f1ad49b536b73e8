package python

import "testing"

func FuzzLineTable(f *testing.F) {
	f.Add(int32(9), 6, []byte{0, 1, 4, 2, 8, 0xfe})
	f.Add(int32(10), 6, []byte{4, 1, 2, 0x80, 8, 3})
	f.Add(int32(12), 6, []byte{0x80, 0, 0xe9, 0x44, 0x01, 0xf0, 0x03, 0, 1, 2, 0xd8, 4, 9})
	f.Fuzz(func(t *testing.T, minor int32, offset int, data []byte) {
		const first = 100
		if len(data)%2 != 0 {
			data = append(data, 0)
		}
		got, _ := lineTable{minor, first, data}.line(offset)
		if longer, _ := (lineTable{minor, first, append(data, 0, 0)}).line(offset); got != longer || len(data) == 0 && got != first {
			t.Errorf("line = %d, and %d with an empty entry added", got, longer)
		}
	})
}
