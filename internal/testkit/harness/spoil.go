package harness

import (
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
)

const editSize, mostEdits = 8, 64

// RandomEdits returns a seed for Spoil.
func RandomEdits(seed uint64, count int) []byte {
	edits := make([]byte, count*editSize)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(edits)
	return edits
}

// Spoil changes the numbers, texts and lists in a structure, as a fuzzer's bytes
// say, and undoes each edit that leaves it not valid. That reaches the code which the
// checks of a file's format keep most bytes from.
func Spoil(root any, edits []byte, text string, valid func() bool) {
	found := fields{visited: map[uintptr]bool{}, byName: map[string][]reflect.Value{}}
	found.collect(reflect.ValueOf(root), "")
	// A field is chosen first, so that a rare one is spoilt as often as a common one.
	for edit := range slices.Chunk(edits[:min(len(edits)/editSize, mostEdits)*editSize], editSize) {
		namesakes := found.byName[found.names[int(edit[0])%len(found.names)]]
		at := int(binary.LittleEndian.Uint16(edit[1:]))
		amount := binary.LittleEndian.Uint32(edit[4:])
		field := namesakes[at%len(namesakes)]
		was := reflect.ValueOf(field.Interface())
		if spoilField(field, namesakes[int(amount)%len(namesakes)], edit[3], amount, text); !valid() {
			field.Set(was)
		}
	}
}

type fields struct {
	visited map[uintptr]bool
	byName  map[string][]reflect.Value
	names   []string
}

func (f *fields) collect(value reflect.Value, name string) {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() && !f.visited[value.Pointer()] {
			f.visited[value.Pointer()] = true
			f.collect(value.Elem(), name)
		}
		return
	case reflect.Interface:
		f.collect(value.Elem(), name)
		return
	case reflect.Struct:
		for i := range value.NumField() {
			if field := value.Type().Field(i); field.IsExported() {
				f.collect(value.Field(i), value.Type().Name()+"."+field.Name)
			}
		}
		return
	case reflect.Map:
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			f.collect(value.MapIndex(key), name+key.String())
		}
	case reflect.Slice, reflect.Array:
		for i := range value.Len() {
			f.collect(value.Index(i), name+"[]")
		}
	}
	if value.CanSet() {
		if f.byName[name] == nil {
			f.names = append(f.names, name)
		}
		f.byName[name] = append(f.byName[name], value)
	}
}

func spoilField(field, namesake reflect.Value, how byte, amount uint32, text string) {
	number := func(was uint64) uint64 {
		return [...]uint64{was + uint64(int8(amount)), uint64(amount) << (how / 4), was + uint64(int32(amount)), 1<<(amount%64) - 1}[how%4]
	}
	switch {
	case how%7 == 0:
		field.SetZero()
	case how%7 == 1:
		field.Set(namesake)
	case field.CanInt():
		field.SetInt(int64(number(uint64(field.Int()))))
	case field.CanUint():
		field.SetUint(number(field.Uint()))
	case field.Kind() == reflect.Bool:
		field.SetBool(!field.Bool())
	case field.Kind() == reflect.String:
		was := field.String()
		from := int(amount) % (len(was) + 1)
		field.SetString([...]string{text, was[:from], was[:from] + text + was[from:], was[:from] + text + was[min(from+len(text), len(was)):]}[how%4])
	case field.Kind() == reflect.Slice:
		field.Set(field.Slice(0, int(amount)%(field.Len()+1)))
	}
}
