package trace

import (
	"fmt"
	"time"
)

// call is one call, as its two records describe it.
type call struct {
	*function
	entry, exit []byte // what follows the fixed part of each record
	start, end  int64
	inner       int64 // the time of the calls that are shown inside it
	frame       uint64
	digest      uint64
	kernel      []byte // quoted
	module      string
	depth       int
	onStack     bool
	returned    bool
	done        bool // it has returned, or never will
	late        bool // its inner calls are written before it
}

func (c *call) status() int64 {
	if !c.returned || !c.plan.HasStatus {
		return 0
	}
	return c.result.form.integer(c.exit)
}

func (c *call) failed() bool { status := c.status(); return status != 0 && status != c.notReady }

func (c *call) duration() uint64 { return uint64(max(c.end-c.start, 0)) }

func (c *call) inputs() pieces { return c.entry[c.plan.ArgumentsSize:] }

func (c *call) outputs() pieces {
	if !c.returned || c.status() != 0 {
		return nil
	}
	return c.exit[c.plan.ResultSize:]
}

// appendArguments also returns the outputs that are left for the result.
func (c *call) appendArguments(out []byte) ([]byte, pieces) {
	inputs, outputs := c.inputs(), c.outputs()
	for i := range c.arguments {
		a := &c.arguments[i]
		out = a.append(append(out, a.key...), c.entry[a.offset:], &inputs, &outputs)
	}
	return out, outputs
}

// lineStart is the part of a line that names the thread.
func (s syntax) lineStart(pid, tid int) string {
	if s.json {
		return fmt.Sprintf(`{"pid":%d,"tid":%d,"start_ns":`, pid, tid)
	}
	return fmt.Sprintf("%d/%d ", pid, tid)
}

func (c *call) appendLine(out []byte, lineStart string, began int64) []byte {
	since := uint64(max(c.start-began, 0))
	out = append(out, lineStart...)
	if c.forms.json {
		return c.appendJSON(appendNumber(out, since))
	}
	return c.appendText(append(appendFixed(out, since/1000, 6, 1e6), ' '))
}

func (c *call) appendText(out []byte) []byte {
	for range c.depth {
		out = append(out, "| "...)
	}
	out, outputs := c.appendArguments(append(append(out, c.Name...), '('))
	switch {
	case !c.returned:
		out = append(out, ") = ?"...)
	case c.result.form != nil:
		out = c.result.append(append(out, ") = "...), c.exit, nil, &outputs)
	default:
		out = append(out, ')')
	}
	out = c.appendDetails(out, " kernel=", " digest=", " module=")
	if c.returned {
		out = append(appendFixed(append(out, " <"...), c.duration(), 3, 1e3), " us"...)
	} else {
		out = append(out, " <unfinished"...)
	}
	if c.late {
		out = append(out, ", resumed"...)
	}
	return append(out, ">\n"...)
}

func (c *call) appendJSON(out []byte) []byte {
	if c.returned {
		out = appendNumber(append(out, `,"duration_ns":`...), c.duration())
	}
	out = appendNumber(append(out, `,"depth":`...), uint64(c.depth))
	out, outputs := c.appendArguments(append(append(append(out, `,"function":"`...), c.Name...), `","args":{`...))
	out = append(out, '}')
	switch {
	case !c.returned:
		out = append(out, `,"unfinished":true`...)
	case c.result.form != nil:
		out = c.result.append(append(out, `,"result":`...), c.exit, nil, &outputs)
	}
	if c.failed() {
		out = append(out, `,"failed":true`...)
	}
	out = c.appendDetails(out, `,"kernel":`, `,"digest":`, `,"module":`)
	if c.late {
		out = append(out, `,"resumed":true`...)
	}
	return append(out, "}\n"...)
}

func (c *call) appendDetails(out []byte, kernelKey, digestKey, moduleKey string) []byte {
	if c.kernel != nil {
		out = append(append(out, kernelKey...), c.kernel...)
	}
	if c.digest != 0 {
		out = c.forms.quote(appendHex(c.forms.quote(append(out, digestKey...)), c.digest, 16))
	}
	if c.module != "" {
		out = appendText(append(out, moduleKey...), []byte(c.module), false)
	}
	return out
}

// appendRemark says that a call has not yet returned. JSON has nothing but calls.
func (c *call) appendRemark(out []byte, lineStart string, now int64) []byte {
	if c.forms.json {
		return out
	}
	out = fmt.Appendf(out, "# %shas been in %s(", lineStart, c.Name)
	out, _ = c.appendArguments(out)
	return fmt.Appendf(out, ") for %v\n", time.Duration(now-c.start).Round(time.Millisecond))
}
