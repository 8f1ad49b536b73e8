package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"unsafe"

	"gpublame/internal/symbols/elffile"
)

// deepestNesting is far above that of the most inlined template code.
const deepestNesting = 1024

// functionIndex is what one pass over a unit's entries leaves behind.
type functionIndex struct {
	spans   elffile.Spans[uint64] // the offsets of functions' entries
	parents []parentLink          // in order, and only those that names are built from
}

// parentLink holds offsets from the unit's start.
type parentLink struct{ child, parent uint32 }

func (u *unit) functionIndex() *functionIndex {
	if u.functions == nil {
		u.functions = u.indexFunctions()
		u.cache.charge(u, u.functions.spans.Bytes()+cap(u.functions.parents)*int(unsafe.Sizeof(parentLink{})))
	}
	return u.functions
}

func (u *unit) indexFunctions() *functionIndex {
	var spans []elffile.Span[uint64]
	var parents []parentLink
	var path []uint32 // the entry in hand and its ancestors, the root first
	linked := 0       // how many of path are in parents, or need not be
	for c := u.cursor(u.root.offset); c.More() && len(path) < deepestNesting && len(parents) < mostRanges; {
		offset := c.Offset()
		l := u.readLayout(c)
		if l != nil {
			path = append(path, uint32(offset-u.offset))
			if l.needsScope() {
				for linked = max(linked, 2); linked < len(path); linked++ {
					parents = append(parents, parentLink{path[linked], path[linked-1]})
				}
			}
			if l.tag == dwarf.TagSubprogram && l.hasCode() {
				e := entry{layout: l, offset: offset}
				u.readValues(c, &e)
				spans = u.appendSpans(spans, &e, offset)
			} else {
				u.skipValues(c, l)
			}
		}
		if l == nil || !l.children {
			if len(path) <= 1 {
				break
			}
			path = path[:len(path)-1]
			linked = min(linked, len(path))
		}
	}
	return &functionIndex{elffile.NewSpans(slices.Clone(spans)), slices.Clone(parents)}
}

// needsScope holds for the entries whose names depend on what they lie in: a function
// with no mangled name, and the declaration of a class that is defined elsewhere.
func (l *layout) needsScope() bool {
	switch l.tag {
	case dwarf.TagSubprogram:
		return !l.has(linkageName) && !l.has(origin)
	case dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType:
		return l.has(declaration)
	}
	return false
}

// parent returns an entry with no layout if the parent is the root.
func (u *unit) parent(e entry) entry {
	parents := u.functionIndex().parents
	i, ok := slices.BinarySearchFunc(parents, uint32(e.offset-u.offset), func(link parentLink, child uint32) int {
		return cmp.Compare(link.child, child)
	})
	if !ok {
		return entry{}
	}
	return u.readEntry(u.cursor(u.offset + uint64(parents[i].parent)))
}

// functionsAt returns the function at an address, then each inlined into the one before.
func (u *unit) functionsAt(address uint64) []entry {
	offset, ok := u.functionIndex().spans.Find(address)
	if !ok {
		return nil
	}
	c := u.cursor(offset)
	var nest []entry
	for e := u.readEntry(c); ok && e.layout != nil && !c.Failed(); e, ok = u.findInlined(c, address) {
		if nest = append(nest, e); !e.children || len(nest) == deepestNesting {
			break
		}
	}
	return nest
}

// findInlined searches the children at c, and the blocks among them.
func (u *unit) findInlined(c *elffile.Cursor, address uint64) (entry, bool) {
	for depth := 0; depth >= 0 && c.More(); {
		e := entry{offset: c.Offset()}
		e.layout = u.readLayout(c)
		switch {
		case e.layout == nil:
			depth--
		case e.tag == dwarf.TagLexDwarfBlock || e.tag == dwarf.TagTryDwarfBlock || e.tag == dwarf.TagCatchDwarfBlock:
			u.skipValues(c, e.layout)
			if e.children {
				depth++
			}
		case e.tag == dwarf.TagInlinedSubroutine || e.children:
			u.readValues(c, &e)
			if e.tag == dwarf.TagInlinedSubroutine && u.covers(&e, address) {
				return e, true
			}
			u.skipChildren(c, &e)
		default:
			u.skipValues(c, e.layout)
		}
	}
	return entry{}, false
}

func (u *unit) skipChildren(c *elffile.Cursor, e *entry) {
	if !e.children {
		return
	}
	if next := u.offset + e.values[sibling].number; e.values[sibling].form != formRefAddr && next > c.Offset() {
		c.MoveTo(next)
		return
	}
	for depth := 1; depth > 0 && c.More(); {
		if l := u.readLayout(c); l == nil {
			depth--
		} else if u.skipValues(c, l); l.children {
			depth++
		}
	}
}
