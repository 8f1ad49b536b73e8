package against

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpublame/wrappers"
)

// What a correct program may do more or less often from run to run.
var (
	// These count only when they fail.
	polls = regexp.MustCompile(`^cu(da)?(Event|Stream)Query$|^cuda(Get|PeekAt)LastError$|ExchangeStreamCaptureMode$|^ncclCommGetAsyncError$|^nvml`)
	// These never count: a runtime asks each driver for other things.
	lookups = regexp.MustCompile(`^cuGet(ProcAddress|ExportTable)$`)
	// These come with polls, and count only when they differ from the thread's previous one.
	habits = regexp.MustCompile(`^cuCtx(Get|Set)Current$|^cuCtxGetDevice$|^cuda(Get|Set)Device$|^cuDevicePrimaryCtxGetState$|StreamIsCapturing$`)

	// The outputs of these are measurements, serial numbers, or the driver's version.
	measurements = regexp.MustCompile(`ElapsedTime$|MemGetInfo$|GetId$|GetCaptureInfo$|PCIBusId$|DriverGetVersion$`)
)

type regard uint8

const (
	counts regard = iota
	ignored
	countsIfNew
)

// call is all the calls that are alike, addresses and measurements aside.
type call struct {
	symbol, function string // with and without a suffix such as _v2
	fields           []field
	regard           regard
	digest           string
}

type field struct{ path, value string }

type callID int32

// catalog numbers the calls of both runs.
type catalog struct {
	calls    []call
	byLine   map[string]callID // a shortcut past the tidying that byFields needs
	byFields map[string]callID
	keep     func(symbol string) bool
	key      []byte
}

func (c *catalog) identify(l *line) callID {
	c.key = append(append(append(c.key[:0], l.function...), endOfField), l.fields...)
	id, known := c.byLine[string(c.key)]
	if known {
		return id
	}
	made := describe(string(l.function), string(l.fields))
	if !c.keep(made.symbol) {
		made.regard = ignored
	}
	key := made.key()
	if id, known = c.byFields[key]; !known {
		id = callID(len(c.calls))
		c.calls, c.byFields[key] = append(c.calls, made), id
	}
	// Measurements would fill it without end.
	const mostShortcuts = 1 << 16
	if len(c.byLine) >= mostShortcuts {
		clear(c.byLine)
	}
	c.byLine[string(c.key)] = id
	return id
}

func describe(symbol, fields string) call {
	c := call{symbol: symbol, function: wrappers.BaseName(symbol)}
	measures, fine := measurements.MatchString(c.function), true
	for text := range strings.SplitSeq(fields, string(endOfField)) {
		at := strings.IndexAny(text, string(byValue)+string(byReference))
		if at < 0 {
			continue
		}
		f := field{text[:at], tidy(text[at+1:])}
		switch {
		case f.path == resultField:
			fine = wrappers.IsSuccess(f.value) || wrappers.IsNotReady(f.value)
		case f.path == digestField:
			c.digest = f.value
		case text[at] == byReference && (measures || strings.HasSuffix(f.path, ".time")), f.path == "pid", f.path == "threadId":
			f.value = "…"
		}
		c.fields = append(c.fields, f)
	}
	switch {
	case lookups.MatchString(c.function), fine && polls.MatchString(c.function):
		c.regard = ignored
	case habits.MatchString(c.function):
		c.regard = countsIfNew
	}
	return c
}

// tidy undoes the choices of a JSON tool that has written the log again.
func tidy(value string) string {
	if strings.Contains(value, `\`) {
		_ = json.Unmarshal([]byte(`"`+value+`"`), &value) // else it stays as it is
	} else if number, err := strconv.ParseFloat(value, 64); err == nil && strings.Contains(value, ".") {
		return strconv.FormatFloat(number, 'g', -1, 64)
	}
	return value
}

func (c call) key() string {
	parts := make([]string, len(c.fields))
	for i, f := range c.fields {
		parts[i] = f.path + "=" + f.value
	}
	slices.Sort(parts)
	if c.regard == ignored {
		return c.symbol
	}
	return c.function + string(endOfField) + strings.Join(parts, string(endOfField))
}

func (c call) value(path string) (string, bool) {
	i := slices.IndexFunc(c.fields, func(f field) bool { return f.path == path })
	if i < 0 {
		return "", false
	}
	return c.fields[i].value, true
}
