package debuginfo

import (
	"path"
	"unsafe"

	"gpublame/internal/symbols/elffile"
)

const mostFiles = 1 << 18

// fileTable lists a unit's sources. Names are read only when asked for.
type fileTable struct{ folders, files []source }

type source struct {
	name   value
	folder uint64
	path   string // once resolved
}

func (t fileTable) sourceBytes() int {
	return (cap(t.folders) + cap(t.files)) * int(unsafe.Sizeof(source{}))
}

func readFileTable(c *elffile.Cursor, e encoding) fileTable {
	if e.version >= 5 {
		return fileTable{readSources(c, e), readSources(c, e)}
	}
	return fileTable{readOldSources(c, false), readOldSources(c, true)}
}

func readSources(c *elffile.Cursor, e encoding) []source {
	const contentPath, contentFolder = 1, 2
	type column struct {
		content uint64
		form    form
	}
	columns := make([]column, c.Byte())
	for i := range columns {
		columns[i] = column{c.ULEB(), form(c.ULEB())}
	}
	var sources []source
	for left := min(c.ULEB(), mostFiles); left > 0 && c.More(); left-- {
		var s source
		start := c.Offset()
		for _, column := range columns {
			switch v := e.read(c, column.form); column.content {
			case contentPath:
				s.name = v
			case contentFolder:
				s.folder = v.number
			}
		}
		if c.Offset() == start {
			c.Fail()
		}
		sources = append(sources, s)
	}
	return sources
}

// readOldSources reads a list from before DWARF 5, which counts from 1.
func readOldSources(c *elffile.Cursor, areFiles bool) []source {
	sources := []source{{}}
	for len(sources) < mostFiles {
		s := source{name: value{formString, c.Offset()}}
		c.SkipCString()
		if c.Offset() <= s.name.number+1 {
			break
		}
		if areFiles {
			s.folder = c.ULEB()
			c.ULEB() // the time of the last change
			c.ULEB() // the size
		}
		sources = append(sources, s)
	}
	return sources
}

func (u *unit) fileName(index uint64) string {
	t := u.lineTable()
	if index >= uint64(len(t.files)) {
		return ""
	}
	file := &t.files[index]
	if file.path != "" {
		return file.path
	}
	name := u.text(file.name, u.lines)
	if name == "" {
		return ""
	}
	// Folder 0 is the compiler's own, which the root gives too.
	if !path.IsAbs(name) && 0 < file.folder && file.folder < uint64(len(t.folders)) {
		name = path.Join(u.text(t.folders[file.folder].name, u.lines), name)
	}
	if !path.IsAbs(name) {
		name = path.Join(u.text(u.root.values[compileFolder], u.entries), name)
	}
	file.path = path.Clean(name)
	return file.path
}
