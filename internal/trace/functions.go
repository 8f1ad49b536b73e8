package trace

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gpublame/internal/capture/shared"
	"gpublame/wrappers"
)

// function is a wrapped function, and how its calls are shown.
type function struct {
	*wrappers.Function
	forms *forms
	shown bool // by the filters
	tally tally

	// Made at the first call.
	*layout
}

type layout struct {
	plan                wrappers.TracePlan
	arguments           []argument
	result              argument
	notReady            int64 // the status that is no failure, or 0
	launches, hasKernel bool
}

type argument struct {
	key    string
	offset int
	form   *form
	follow *wrappers.Follow
	target *form // of what is followed
	length *form // of the next argument, if that says where this string ends
	kernel bool  // it is a kernel's handle, or leads to one
}

// newFunctions lists the functions by the library's numbers, with nothing at 0.
func newFunctions(tables []wrappers.Table, style syntax, filter Filter) []function {
	functions := make([]function, 1)
	for t := range tables {
		table := &tables[t]
		forms := &forms{table: table, syntax: style, known: map[string]*form{}}
		for i := range table.Functions {
			functions = append(functions, function{Function: &table.Functions[i], forms: forms, shown: filter.keeps(table.Functions[i].Name)})
		}
	}
	return functions
}

// isNeeded reports whether the library must write the function's calls.
func (f *function) isNeeded() bool {
	return f.shown || f.forms.table.HasTraceEffects(*f.Function) ||
		slices.ContainsFunc(f.Params, func(p wrappers.Param) bool { return p.Type.Pointee != nil && isKernel(*p.Type.Pointee) })
}

func (f *function) prepare() {
	table := f.forms.table
	l := &layout{plan: table.TracePlan(*f.Function), launches: strings.Contains(f.Name, "Launch")}
	for i, param := range f.Params {
		l.arguments = append(l.arguments, f.forms.argument(param.Type, &l.plan, i))
		l.arguments[i].key, l.arguments[i].offset = f.forms.key(param.Name, i == 0), l.plan.Offsets[i]
		if follow := l.arguments[i].follow; follow != nil && follow.Kind == wrappers.FollowText && i+1 < len(f.Params) && isLengthOf(f.Params[i+1], param) {
			l.arguments[i].length = f.forms.of(f.Params[i+1].Type)
		}
	}
	l.hasKernel = slices.ContainsFunc(l.arguments, func(a argument) bool { return a.kernel })
	if l.plan.ResultSize > 0 {
		l.result = f.forms.argument(f.Result, &l.plan, wrappers.NoParam)
	}
	statuses, _ := table.Enum(f.Result.Spelling)
	if i := slices.IndexFunc(statuses.Values, func(v wrappers.EnumValue) bool { return wrappers.IsNotReady(v.Name) }); i >= 0 {
		l.notReady = statuses.Values[i].Value
	}
	f.layout = l
}

var (
	lengthName = regexp.MustCompile(`(?i)^_*(n|n_?bytes?|\w*(len|length|size))$`)
	// After one of these, a size is that of the thing which it names.
	labelName = regexp.MustCompile(`(?i)name|path|file|label`)
)

func isLengthOf(length, text wrappers.Param) bool {
	return length.IsCount() && lengthName.MatchString(length.Name) && (!labelName.MatchString(text.Name) || strings.Contains(strings.ToLower(length.Name), "len"))
}

func (f *forms) argument(t wrappers.Type, plan *wrappers.TracePlan, param int) argument {
	a := argument{form: f.of(t), kernel: isKernel(t)}
	if i := slices.IndexFunc(plan.Follows, func(follow wrappers.Follow) bool { return follow.Param == param }); i >= 0 {
		if a.follow = &plan.Follows[i]; a.follow.Kind == wrappers.FollowValues {
			a.target = f.of(*t.Pointee)
			a.kernel = isKernel(*t.Pointee) || slices.ContainsFunc(a.target.members, func(m member) bool { return m.holdsKernel })
		}
	}
	return a
}

// pieces are what the pointers of a call led to, in order.
type pieces []byte

// next gives shared.PieceUnread where there is none, as after a failure.
func (p *pieces) next() (data []byte, flags uint16) {
	if len(*p) >= 2 {
		head := binary.LittleEndian.Uint16(*p)
		if end := 2 + int(head&shared.PieceLength); end <= len(*p) {
			data, *p = (*p)[2:end], (*p)[end:]
			return data, head &^ shared.PieceLength
		}
	}
	return nil, shared.PieceUnread
}

// append shows an argument, whose bytes start at value, or what it led to.
func (a *argument) append(out, value []byte, inputs, outputs *pieces) []byte {
	if a.follow == nil {
		return a.form.append(out, value)
	}
	source := inputs
	if a.follow.Output {
		source = outputs
	}
	data, flags := source.next()
	cut := flags&shared.PieceCut != 0
	switch {
	case flags&shared.PieceUnread != 0:
		return a.form.append(out, value)
	case a.follow.Kind == wrappers.FollowTexts:
		out = append(out, '[')
		for at := 0; at+8 <= len(data); at += 8 {
			if at > 0 {
				out = a.form.comma(out)
			}
			if text, flags := source.next(); flags&shared.PieceUnread != 0 {
				out = a.form.append(out, data[at:])
			} else {
				out = appendPiece(out, text, flags)
			}
		}
		return a.form.endList(out, cut)
	case a.target == nil:
		// What lies beyond a string with no terminator is not the call's, and may be private.
		if a.length != nil {
			if length := a.length.integer(value[a.form.size:]); length >= 0 && length <= int64(len(data)) {
				data, flags = data[:length], flags&^shared.PieceCut
			}
		}
		return appendPiece(out, data, flags)
	case a.target.shape == structure && a.follow.Count == wrappers.NoParam && len(data) == a.target.size:
		return a.target.append(out, data)
	}
	return a.target.appendList(out, data, cut)
}

func appendPiece(out, text []byte, flags uint16) []byte {
	if flags&shared.PieceWide != 0 {
		var narrow []byte
		for ; len(text) >= 4; text = text[4:] {
			narrow = utf8.AppendRune(narrow, rune(binary.LittleEndian.Uint32(text)))
		}
		text = narrow
	}
	return appendText(out, text, flags&shared.PieceCut != 0)
}
