package torchtrace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Kineto writes its JSON by hand, and repeats keys. Not checking is also much faster.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// entry is one element of traceEvents, as far as it is used. Its texts are reused.
type entry struct {
	phase, category, name, process, thread []byte
	start, length                          int64
	hasStart, reachedArguments             bool
	arguments
}

// arguments has -1 for a number that is absent.
type arguments struct {
	correlation, device, stream, bytes, blocks int64
	awaitedStream, awaitedRecord               int64
	label, group, groupUse                     []byte
}

func (e *entry) reset() {
	e.phase, e.category, e.name, e.process, e.thread = e.phase[:0], e.category[:0], e.name[:0], e.process[:0], e.thread[:0]
	e.start, e.length, e.hasStart, e.reachedArguments = 0, 0, false, false
	e.arguments = arguments{-1, -1, -1, -1, -1, -1, -1, e.label[:0], e.group[:0], e.groupUse[:0]}
}

// parser fills a trace from JSON. After its first error it does nothing.
type parser struct {
	text    rereader
	decoder *jsontext.Decoder
	trace   *trace
	entry   entry
	err     error
	began   int64 // the offset in the text at which the decoder did

	hasEvents bool
}

func parse(in io.Reader) (*trace, error) {
	text, err := textOf(bufio.NewReaderSize(in, bufferSize))
	if err != nil {
		return nil, explain(err, 0)
	}
	p := &parser{text: rereader{in: text}, trace: newTrace()}
	p.decoder = jsontext.NewDecoder(&p.text, lenient)
	if p.peek() == '[' {
		p.events()
	} else {
		p.members(p.topLevel)
	}
	// gzip checks its sum only at the end.
	if p.err == nil {
		if _, p.err = p.decoder.ReadToken(); p.err == nil {
			return nil, errors.New("more JSON follows the end of the trace; keep each trace in a file of its own")
		} else if errors.Is(p.err, io.EOF) {
			p.err = nil
		}
	}
	if p.err != nil {
		return nil, explain(p.err, p.began+p.decoder.InputOffset())
	}
	if !p.hasEvents {
		return nil, errors.New(`this is JSON, but no trace of torch.profiler: it has no "traceEvents"`)
	}
	return p.trace, nil
}

func explain(err error, offset int64) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("the trace is truncated after %d bytes of JSON, and its GPU work comes last; copy or export it again", offset)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the trace is not valid JSON near byte %d: %.200w", offset, syntax.Err)
	}
	return fmt.Errorf("the trace is damaged near byte %d of its JSON: %.200w", offset, err)
}

func (p *parser) topLevel(key []byte) {
	switch t := p.trace; string(key) {
	case "traceEvents":
		p.events()
	case "baseTimeNanoseconds":
		t.base = max(0, p.number())
	case "deviceProperties":
		p.decode(&t.devices)
	case "distributedInfo":
		p.decode(&t.job)
	default:
		p.skip()
	}
}

func (p *parser) events() {
	if p.peek() != '[' {
		p.skip()
		return
	}
	p.hasEvents = true
	isBare := p.decoder.StackDepth() == 0
	for p.token(); p.err == nil; {
		p.entry.reset()
		if p.peek() == ']' {
			p.token()
			return
		}
		if p.members(p.field); p.err == nil {
			p.trace.add(&p.entry)
		} else if !isBare && p.resume() {
			p.trace.addDamaged(&p.entry)
		}
	}
}

// Kineto starts each event with a brace on a line of its own.
var nextEvent = regexp.MustCompile(`\},\s*\n\s*(\{)\r?\n`)

// resume passes over the rest of an event that is not valid JSON. Releases of Kineto have
// left quotes and control characters in names unescaped, and written N/A or inf for a number.
func (p *parser) resume() bool {
	const longestEvent, preamble = 64 << 10, `{"traceEvents":[`
	if _, isSyntax := errors.AsType[*jsontext.SyntacticError](p.err); !isSyntax || errors.Is(p.err, io.ErrUnexpectedEOF) {
		return false
	}
	p.text.unread(p.decoder.UnreadBuffer())
	var seen bytes.Buffer
	for seen.Len() < longestEvent {
		n, _ := io.CopyN(&seen, &p.text, PrefixSize)
		if at := nextEvent.FindSubmatchIndex(seen.Bytes()); at != nil {
			p.text.unread(append([]byte(preamble), seen.Bytes()[at[2]:]...))
			p.decoder.Reset(&p.text, lenient)
			p.err, p.began = nil, p.text.offset
			for range 3 {
				p.token()
			}
			return true
		} else if n == 0 {
			break
		}
	}
	return false
}

func (p *parser) field(key []byte) {
	switch e := &p.entry; string(key) {
	case "ph":
		e.phase = p.appendText(e.phase[:0])
	case "cat":
		e.category = p.appendText(e.category[:0])
	case "name":
		e.name = p.appendText(e.name[:0])
	case "pid":
		e.process = p.appendText(e.process[:0])
	case "tid":
		e.thread = p.appendText(e.thread[:0])
	case "ts":
		e.start, e.hasStart = nanoseconds(p.scalar())
	case "dur":
		e.length, _ = nanoseconds(p.scalar())
	case "args":
		// Most of a trace is the arguments of operators.
		if e.reachedArguments = true; p.trace.kindOf(e).isHostCode() {
			p.skip()
		} else {
			p.members(p.argument)
		}
	default:
		p.skip()
	}
}

func (p *parser) argument(key []byte) {
	switch a := &p.entry.arguments; string(key) {
	case "correlation":
		a.correlation = p.number()
	case "device":
		a.device = p.number()
	case "stream":
		a.stream = p.number()
	case "bytes":
		a.bytes = p.number()
	case "grid":
		a.blocks = p.product()
	case "wait_on_stream":
		a.awaitedStream = p.number()
	case "wait_on_cuda_event_record_corr_id":
		a.awaitedRecord = p.number()
	case "name":
		a.label = p.appendText(a.label[:0])
	case "Process Group Name":
		a.group = p.appendText(a.group[:0])
	case "Process Group Description":
		a.groupUse = p.appendText(a.groupUse[:0])
	default:
		p.skip()
	}
}

// members has each member of an object read, and passes over any other value.
func (p *parser) members(read func(key []byte)) {
	if p.peek() != '{' {
		p.skip()
		return
	}
	for p.token(); p.err == nil && p.peek() != '}'; {
		if key := p.scalar(); p.err == nil {
			read(key)
		}
	}
	p.token()
}

func (p *parser) product() int64 {
	if p.peek() != '[' {
		p.skip()
		return -1
	}
	product := int64(1)
	for p.token(); p.err == nil && p.peek() != ']'; {
		product = min(product*min(max(p.number(), 0), mostBlocks), mostBlocks)
	}
	p.token()
	return product
}

// peek leaves an error for the next read to find.
func (p *parser) peek() jsontext.Kind { return p.decoder.PeekKind() }

func (p *parser) token() {
	if p.err == nil {
		_, p.err = p.decoder.ReadToken()
	}
}

func (p *parser) value() (value jsontext.Value) {
	if p.err == nil {
		value, p.err = p.decoder.ReadValue()
	}
	return value
}

// skip goes token by token through a top-level value, which may be as large as the file.
func (p *parser) skip() {
	if p.decoder.StackDepth() > 1 {
		p.value()
	} else if p.err == nil {
		p.err = p.decoder.SkipValue()
	}
}

// decode leaves out what has another type than expected, since users can set this metadata.
func (p *parser) decode(into any) { _ = json.Unmarshal(p.value(), into, lenient) }

// scalar returns a value without its quotes, which some versions put around numbers. It lasts until the next read.
func (p *parser) scalar() []byte {
	value := p.value()
	if len(value) < 2 || value[0] != '"' {
		return value
	}
	return value[1 : len(value)-1]
}

func (p *parser) appendText(to []byte) []byte {
	text := p.scalar()
	if bytes.IndexByte(text, '\\') >= 0 {
		// It fails only on bad UTF-8, which it replaces.
		to, _ = jsontext.AppendUnquote(to, `"`+string(text)+`"`)
		return to
	}
	return append(to, text...)
}

func (p *parser) number() int64 {
	text := p.scalar()
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return n
	}
	if n, ok := nanoseconds(text); ok {
		return n / microsecond
	}
	return -1
}

// nanoseconds converts microseconds. It keeps all 19 digits of a date, which a float would not.
func nanoseconds(text []byte) (int64, bool) {
	const digits = 3
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	n, err := strconv.ParseUint(string(whole), 10, 52)
	if err != nil || bytes.ContainsAny(fraction, "eE") {
		f, err := strconv.ParseFloat(string(text), 64)
		if err != nil || !(f >= 0 && f <= latestTime/microsecond) {
			return 0, false
		}
		return int64(f)*microsecond + int64((f-float64(int64(f)))*microsecond), true
	}
	for i := range digits {
		if n *= 10; i < len(fraction) {
			n += uint64(fraction[i]-'0') % 10
		}
	}
	return int64(n), n <= latestTime
}
