package trace

import (
	"slices"
	"strings"

	"gpublame/wrappers"
)

// member is a scalar or an array inside a struct.
type member struct {
	key, firstKey string
	offset        int
	form          *form
	holdsKernel   bool
	// A member of a union is shown only while one of these enumerations names it.
	choices []choice
	inUnion bool
}

// choice is a field, and one of its values: resType and CU_RESOURCE_TYPE_LINEAR for res.linear.
type choice struct {
	offset int
	form   *form
	value  int64
}

func isKernel(t wrappers.Type) bool {
	return slices.Contains([]string{"CUfunction", "CUkernel", "cudaFunction_t", "cudaKernel_t"}, t.Spelling)
}

func isBitField(field wrappers.Field) bool { return strings.Contains(field.Type.Spelling, ":") }

// isFiller tells the fields that programs leave as they find them.
func isFiller(field wrappers.Field) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(field.Name), "."), func(part string) bool {
		part = strings.TrimLeft(part, "_")
		return strings.HasPrefix(part, "reserved") || part == "pad" || strings.Contains(part, "padding")
	})
}

func (f *forms) membersOf(t wrappers.Type) []member {
	layout, _ := f.table.Struct(t.Spelling)
	fields := layout.Fields
	if len(fields) > 1 {
		fields = slices.DeleteFunc(slices.Clone(fields), isFiller)
	}
	branches := f.branches(fields)
	var members []member
	for i, field := range fields {
		m := member{
			key: f.key(field.Name, false), firstKey: f.key(field.Name, true),
			offset: field.Offset, form: f.ofField(field), holdsKernel: isKernel(field.Type),
		}
		// A struct of one array of integers hides what it holds, which may be addresses.
		if len(fields) == 1 && m.form.shape == array && m.form.element.shape != floating {
			m.form.shape = opaque
		}
		if branch, inUnion := branchOf(field, branches); inUnion {
			m.inUnion, m.choices = true, f.choices(fields[:i], branch)
		}
		if m.form.size > 0 && m.offset+m.form.size <= layout.Size {
			members = append(members, m)
		}
	}
	return members
}

// branches returns the paths of the members of unions, which are those that overlap: "res.linear".
func (f *forms) branches(fields []wrappers.Field) map[string]bool {
	branches := map[string]bool{}
	for i, field := range fields {
		end := field.Offset + field.Count*f.table.SizeOf(field.Type)
		for _, other := range fields[i+1:] {
			if other.Offset >= end {
				break
			}
			a, b := strings.Split(field.Name, "."), strings.Split(other.Name, ".")
			same := 0
			for same < min(len(a), len(b))-1 && a[same] == b[same] {
				same++
			}
			// Bit-fields share bytes too.
			if !isBitField(field) {
				branches[strings.Join(a[:same+1], ".")], branches[strings.Join(b[:same+1], ".")] = true, true
			}
		}
	}
	return branches
}

// branchOf returns the name of the innermost member of a union that a field is in.
func branchOf(field wrappers.Field, branches map[string]bool) (string, bool) {
	for path := field.Name; ; {
		dot := strings.LastIndexByte(path, '.')
		if branches[path] {
			return path[dot+1:], true
		}
		if dot < 0 {
			return "", false
		}
		path = path[:dot]
	}
}

func (f *forms) choices(earlier []wrappers.Field, branch string) []choice {
	plain := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	var choices []choice
	for _, field := range earlier {
		constants, _ := f.table.Enum(field.Type.Spelling)
		for _, constant := range constants.Values {
			if strings.HasSuffix(plain(constant.Name), plain(branch)) {
				choices = append(choices, choice{field.Offset, f.of(field.Type), constant.Value})
			}
		}
	}
	return choices
}

func (m *member) isInUse(data []byte) bool {
	return !m.inUnion || slices.ContainsFunc(m.choices, func(c choice) bool { return c.form.integer(data[c.offset:]) == c.value })
}

func (f *form) appendMembers(out, data []byte) []byte {
	out = append(out, '{')
	start := len(out)
	for i := range f.members {
		switch m := &f.members[i]; {
		case !m.isInUse(data):
		case len(out) == start:
			out = m.form.append(append(out, m.firstKey...), data[m.offset:])
		default:
			out = m.form.append(append(out, m.key...), data[m.offset:])
		}
	}
	return append(out, '}')
}
