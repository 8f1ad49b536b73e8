package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"gpublame/internal/present/screen"
)

// tally adds up the calls of one function that are shown.
type tally struct {
	Function   string `json:"function"`
	Calls      int64  `json:"calls"`
	Failed     int64  `json:"failed"`
	Unfinished int64  `json:"unfinished,omitempty"`
	Total      int64  `json:"total_ns"`
	Own        int64  `json:"own_ns"` // outside the calls inside it
	Longest    int64  `json:"longest_ns"`
}

func (t *tally) add(c *call) {
	t.Calls++
	if !c.returned {
		t.Unfinished++
		return
	}
	if c.failed() {
		t.Failed++
	}
	took := int64(c.duration())
	t.Total, t.Own, t.Longest = t.Total+took, t.Own+max(took-c.inner, 0), max(t.Longest, took)
}

func summarize(functions []function, style syntax) []byte {
	var rows []tally
	var all tally
	for _, f := range functions {
		if row := f.tally; row.Calls > 0 {
			row.Function = f.Name
			rows, all.Calls, all.Failed, all.Own = append(rows, row), all.Calls+row.Calls, all.Failed+row.Failed, all.Own+row.Own
		}
	}
	slices.SortStableFunc(rows, func(a, b tally) int { return cmp.Compare(b.Total, a.Total) })
	var out bytes.Buffer
	if style.json {
		for _, row := range rows {
			_ = json.NewEncoder(&out).Encode(row)
		}
		return out.Bytes()
	}
	const columns = "%11s %8s %9s %9s %9s %9s  %s\n"
	span := func(ns int64) string { return screen.Duration(time.Duration(ns)) }
	fmt.Fprintf(&out, columns, "calls", "failed", "total", "own", "mean", "longest", "function")
	for _, row := range rows {
		if row.Unfinished > 0 {
			row.Function += fmt.Sprintf(" (%d unfinished)", row.Unfinished)
		}
		mean := row.Total / max(row.Calls-row.Unfinished, 1)
		fmt.Fprintf(&out, columns, screen.Number(row.Calls), screen.Number(row.Failed), span(row.Total), span(row.Own), span(mean), span(row.Longest), row.Function)
	}
	fmt.Fprintf(&out, columns, screen.Number(all.Calls), screen.Number(all.Failed), "", span(all.Own), "", "", "all")
	return out.Bytes()
}
