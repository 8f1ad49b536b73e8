package elffile

import (
	"io"
	"sync"
)

const pageSize, cachedPages = 4 << 10, 256

// pageCache serves small reads, of which one lookup in DWARF makes dozens, from
// the pages that were read last.
type pageCache struct {
	source io.ReaderAt
	mutex  sync.Mutex
	pages  [cachedPages]struct {
		number int64
		data   []byte // shorter at the end of the source
	}
}

// Cached returns the section with up to 1 MiB of memory for its small reads.
func (s Section) Cached() Section {
	if s.Size > 0 {
		s.source = &pageCache{source: s.source}
	}
	return s
}

func (c *pageCache) ReadAt(into []byte, offset int64) (read int, err error) {
	if len(into) > pageSize {
		return c.source.ReadAt(into, offset)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for read < len(into) {
		at := offset + int64(read)
		data, within := c.page(at/pageSize), int(at%pageSize)
		if within >= len(data) {
			return read, io.EOF
		}
		read += copy(into[read:], data[within:])
	}
	return read, nil
}

func (c *pageCache) page(number int64) []byte {
	page := &c.pages[number%cachedPages]
	if page.data == nil {
		page.number, page.data = -1, make([]byte, pageSize)
	}
	if page.number != number {
		size, _ := c.source.ReadAt(page.data[:pageSize], number*pageSize)
		page.number, page.data = number, page.data[:size]
	}
	return page.data
}
