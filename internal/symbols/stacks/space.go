package stacks

import (
	"encoding/hex"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gpublame/internal/capture/shared"
	"gpublame/internal/symbols/elffile"
	"gpublame/internal/symbols/unwind"
)

// module is a file where one process has it mapped.
type module struct {
	start, end, bias uint64
	path, buildID    string
	file             *File // opened when first needed

	firstGeneration uint32
	// Where the process says when it was unloaded; nil if it came from /proc, in
	// which case it holds for its first generation only.
	endGeneration *uint32
}

func (m *module) holds(address uint64, generation uint32) bool {
	if address < m.start || address >= m.end || generation < m.firstGeneration {
		return false
	}
	if m.endGeneration == nil {
		return generation == m.firstGeneration
	}
	end := atomic.LoadUint32(m.endGeneration)
	return end == 0 || generation < end
}

// space is a process's address space, through time.
type space struct {
	pid    int
	layout *shared.Layout
	files  *Files

	published []*module
	mapped    []*module
	nextScan  time.Time
	last      *module
}

// frame finds an address as it was in some generation of the module list.
func (s *space) frame(address uint64, generation uint32) Frame {
	if address == unwind.UnknownFrame {
		return UnknownCaller
	}
	m := s.last
	if m == nil || !m.holds(address, generation) {
		if m = s.find(address, generation); m == nil {
			return Frame{}
		}
		s.last = m
	}
	if m.file == nil {
		m.file = s.files.open(m.path, m.buildID, func() *elffile.File {
			if !m.holds(address, s.generation()) {
				return nil
			}
			return openLoaded(s.pid, m.start)
		})
	}
	return Frame{m.file, address - m.bias}
}

func (s *space) find(address uint64, generation uint32) *module {
	search := func(modules []*module) *module {
		for _, m := range modules {
			if m.holds(address, generation) && m.path != "" {
				return m
			}
		}
		return nil
	}
	s.readPublished()
	if m := search(s.published); m != nil {
		return m
	}
	if m := search(s.mapped); m != nil {
		return m
	}
	// A signal handler cannot ask the loader, so a sample may lie in a module that
	// the process has not yet published. Generated code lies in none.
	if now := time.Now(); now.After(s.nextScan) && generation == s.generation() {
		s.scan(generation)
		s.nextScan = time.Now().Add(50 * time.Since(now))
		return search(s.mapped)
	}
	return nil
}

func (s *space) generation() uint32 { return atomic.LoadUint32(&s.layout.Status.Generation) }

func (s *space) readPublished() {
	count := min(int(atomic.LoadUint32(&s.layout.Status.Module_count)), len(s.layout.Modules))
	for i := len(s.published); i < count; i++ {
		entry := &s.layout.Modules[i]
		s.published = append(s.published, &module{
			start: entry.Start, end: entry.End, bias: entry.Bias,
			path:            unix.ByteSliceToString(entry.Path[:]),
			buildID:         hex.EncodeToString(entry.Build_id[:min(int(entry.Build_id_size), len(entry.Build_id))]),
			firstGeneration: entry.First_generation, endGeneration: &entry.End_generation,
		})
	}
}

func (s *space) scan(generation uint32) {
	known := map[uint64]*module{}
	for _, m := range s.mapped {
		known[m.start] = m
	}
	mappings := readMaps(s.pid)
	if len(mappings) > 0 {
		s.mapped = s.mapped[:0]
	}
	for _, line := range mappings {
		m := known[line.start]
		if m == nil || m.firstGeneration != generation || m.path != line.path {
			m = &module{start: line.start, end: line.end, path: line.path, firstGeneration: generation, bias: line.start - line.offset}
			loaded := func() *elffile.File { return openLoaded(s.pid, line.start-line.offset) }
			if m.file = s.files.open(line.path, "", loaded); m.file.ELF != nil {
				m.bias, _ = m.file.ELF.Bias(line.start, line.offset)
			}
		}
		s.mapped = append(s.mapped, m)
	}
}
