package spin

import "testing"

func TestOnlyALoopThatWatchesMemoryIsASpin(t *testing.T) {
	for _, c := range []struct {
		name, code string
		at         int
		want       bool
	}{
		{"mov (%rdi),%eax; cmp %esi,%eax; jl", "\x8b\x07\x39\xf0\x7c\xfa\xc3", 2, true},
		{"the same, at its jump", "\x8b\x07\x39\xf0\x7c\xfa\xc3", 4, true},
		{"the same, after it", "\x8b\x07\x39\xf0\x7c\xfa\xc3", 6, false},
		{"the same at -O0", "\x48\x8b\x45\xf8\x8b\x00\x39\x45\xf4\x7f\xf5", 4, true},
		{"pause; inc %ecx; cmp (%rdi),%esi; jne", "\xf3\x90\xff\xc1\x3b\x37\x75\xf8", 2, true},
		{"a scan: add $1,%rdi; cmpb $0,(%rdi); jne", "\x48\x83\xc7\x01\x80\x3f\x00\x75\xf7", 4, false},
		{"a list: mov (%rax),%rax; test %rax,%rax; jne", "\x48\x8b\x00\x48\x85\xc0\x75\xf8", 3, false},
		{"a count at -O0: addl $1,-4(%rbp); cmpl $9,-4(%rbp); jle", "\x83\x45\xfc\x01\x83\x7d\xfc\x09\x7e\xf6", 4, false},
		{"a call; test %eax,%eax; jne", "\xe8\x10\x00\x00\x00\x85\xc0\x75\xf7", 5, false},
	} {
		got := isSpin(func(offset int) []byte {
			if c.at+offset < 0 {
				return nil
			}
			return []byte(c.code[c.at+offset:])
		})
		if got != c.want {
			t.Errorf("%s: a spin is %v, want %v", c.name, got, c.want)
		}
	}
}
