package elffile

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func sectionOf(content string) Section {
	return Section{Size: uint64(len(content)), source: bytes.NewReader([]byte(content))}
}

func TestNumbersDecodeAcrossTheEndOfTheBuffer(t *testing.T) {
	const record = "\x01\x02\x03" + "\xfe\xff" + "\xe5\x8e\x26" + "\xc0\xbb\x78" + "name\x00"
	for lead := firstRead - len(record); lead <= firstRead; lead++ {
		c := sectionOf(strings.Repeat("x", lead) + record).At(0)
		c.Byte()
		c.Skip(uint64(lead - 1))
		got := []any{c.Uint(3), c.Int(2), c.ULEB(), c.SLEB(), c.CString(), c.More(), c.Failed()}
		if want := []any{uint64(0x030201), int64(-2), uint64(624485), int64(-123456), "name", false, false}; !slices.Equal(got, want) {
			t.Fatalf("after %d bytes: got %v, want %v", lead, got, want)
		}
	}
}

func TestFailureLastsUntilReset(t *testing.T) {
	for name, fail := range map[string]func(*Cursor){
		"number":          func(c *Cursor) { c.Uint(8) },
		"string":          func(c *Cursor) { c.CString() },
		"skip that wraps": func(c *Cursor) { c.Byte(); c.Skip(math.MaxUint64) },
		"move":            func(c *Cursor) { c.MoveTo(5) },
		"record":          func(c *Cursor) { c.Record() },
	} {
		c := sectionOf("abcdefghijklmnop\x00").At(0)
		c.Limit(4)
		fail(c)
		if c.MoveTo(0); !c.Failed() || c.More() || c.Byte() != 0 {
			t.Errorf("%s past the limit: the cursor reads on", name)
		}
		if c.Reset(13, math.MaxUint64); c.CString() != "nop" {
			t.Errorf("%s past the limit: the cursor stays stopped after Reset", name)
		}
	}
}

func TestSpansAgreeWithALinearSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bound := rapid.Uint64Range(0, 40)
		spans := make([]Span[int], rapid.IntRange(0, 30).Draw(t, "count"))
		address := bound.Draw(t, "address")
		var got, want []int
		for i := range spans {
			spans[i] = Span[int]{Start: bound.Draw(t, "start"), End: bound.Draw(t, "end"), Value: i}
			if spans[i].Start <= address && address < spans[i].End {
				want = append(want, i)
			}
		}
		lastStart := address
		for span := range NewSpans(spans).Covering(address) {
			if span.Start > lastStart {
				t.Fatalf("a span from %d came after one from %d", span.Start, lastStart)
			}
			got, lastStart = append(got, span.Value), span.Start
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("Covering = %v, want %v", got, want)
		}
	})
}
