package against

import (
	"encoding/json"
	"hash/maphash"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpublame/wrappers"
)

// What a correct program may do more or less often from run to run.
var (
	// These count only when they fail.
	polls = regexp.MustCompile(`^cu(da)?(Event|Stream)Query$|^cuda(Get|PeekAt)LastError$|ExchangeStreamCaptureMode$|^cuDevicePrimaryCtxGetState$|^ncclCommGetAsyncError$|^nvml`)
	// These never count: a runtime asks each driver for other things.
	lookups = regexp.MustCompile(`^cuGet(ProcAddress|ExportTable)$`)
	// These come with polls, and count only when they tell of a change in the thread's state.
	habits = regexp.MustCompile(`^cuCtx(Get|Set)Current$|^cuCtxGetDevice$|^cuda(Get|Set)Device$|StreamIsCapturing$`)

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
	function  string // without a suffix such as _v2
	fields    []field
	regard    regard
	asAtStart bool
	digest    string
}

type field struct{ path, value string }

type callID int32

// catalog numbers the calls of both runs.
type catalog struct {
	calls    []call
	byLine   map[fingerprint]callID // a shortcut past the tidying that byFields needs
	byFields map[fingerprint]callID
	kinds    map[string]kind
	keep     func(symbol string) bool
	seeds    [2]maphash.Seed
	key      []byte
}

type fingerprint [2]uint64

// kind is how the calls of a function are regarded.
type kind struct {
	function        string
	regard          regard
	polls, measures bool
}

func newCatalog(keep func(string) bool) catalog {
	return catalog{
		byLine: map[fingerprint]callID{}, byFields: map[fingerprint]callID{}, kinds: map[string]kind{},
		keep: keep, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
	}
}

func (c *catalog) fingerprint(key []byte) fingerprint {
	return fingerprint{maphash.Bytes(c.seeds[0], key), maphash.Bytes(c.seeds[1], key)}
}

func (c *catalog) identify(l *line) callID {
	c.key = append(append(append(c.key[:0], l.function...), endOfField), l.fields...)
	shortcut := c.fingerprint(c.key)
	id, known := c.byLine[shortcut]
	if known {
		return id
	}
	made := c.kindOf(string(l.function)).describe(string(l.fields))
	c.key = made.appendKey(c.key[:0])
	key := c.fingerprint(c.key)
	if id, known = c.byFields[key]; !known {
		id = callID(len(c.calls))
		c.calls, c.byFields[key] = append(c.calls, made), id
	}
	c.byLine[shortcut] = id
	return id
}

func (c *catalog) kindOf(symbol string) kind {
	k, known := c.kinds[symbol]
	if known {
		return k
	}
	name := wrappers.BaseName(symbol)
	k = kind{function: name, polls: polls.MatchString(name), measures: measurements.MatchString(name)}
	if !c.keep(symbol) || lookups.MatchString(name) {
		k.regard = ignored
	} else if habits.MatchString(name) {
		k.regard = countsIfNew
	}
	c.kinds[symbol] = k
	return k
}

func (k kind) describe(fields string) call {
	c := call{function: k.function, regard: k.regard, fields: make([]field, 0, strings.Count(fields, string(endOfField)))}
	fine := true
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
		case text[at] == byReference && (k.measures || strings.HasSuffix(f.path, ".time")), f.path == "pid", f.path == "threadId":
			f.value = "…"
		}
		c.fields = append(c.fields, f)
	}
	if k.regard == ignored || k.polls && fine {
		return call{regard: ignored}
	}
	c.asAtStart = k.regard == countsIfNew && c.isAsAtStart()
	return c
}

// tidy undoes the choices of a JSON tool that has written the log again.
func tidy(value string) string {
	if strings.Contains(value, `\`) {
		_ = json.Unmarshal([]byte(`"`+value+`"`), &value) // else it stays as it is
	} else if strings.Contains(value, ".") {
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			return strconv.FormatFloat(number, 'g', -1, 64)
		}
	}
	return value
}

func (c call) appendKey(key []byte) []byte {
	key = append(key, c.function...)
	for _, f := range slices.SortedFunc(slices.Values(c.fields), func(a, b field) int { return strings.Compare(a.path, b.path) }) {
		key = append(append(append(append(key, endOfField), f.path...), byValue), f.value...)
	}
	return key
}

// isAsAtStart reports whether a habit tells of the first device, some context, or no capture.
func (c call) isAsAtStart() bool {
	return !slices.ContainsFunc(c.fields, func(f field) bool {
		return !slices.Contains([]string{"0", "NULL", someAddress}, f.value) && !wrappers.IsSuccess(f.value) && !strings.HasSuffix(strings.ToLower(f.value), "none")
	})
}

func (c call) value(path string) (string, bool) {
	i := slices.IndexFunc(c.fields, func(f field) bool { return f.path == path })
	if i < 0 {
		return "", false
	}
	return c.fields[i].value, true
}
