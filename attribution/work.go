package attribution

// work is one step that a stream ran, or one that it is known to hold.
type work struct {
	// Untimed work starts when it could have, and ends there too until settled.
	start, end int64
	// Work that ended after submitted held this up. Until handedOver the host
	// was still busy submitting it.
	submitted, handedOver int64
	bytes                 uint64

	pred    *work // the dependence that ended last, if that held this up
	sibling *work
	origin  *row
	thread  *thread // nil if the launch was not seen
	stream  *stream
	process *process

	sequence          uint64
	correlation, node uint32
	device            DeviceID
	leaf              Leaf
	timed             bool
	settled           bool // untimed, but seen to have ended
	outside           bool // launched while the window was closed
	claimed           bool
	forgotten         bool // too old for its pred to be kept
}

// unlist detaches the work from its list, and returns the rest.
func (w *work) unlist() *work {
	rest := w.sibling
	w.sibling = nil
	return rest
}

// isOpen reports whether all that is known of the work's end is a lower bound.
func (w *work) isOpen() bool { return !w.timed && !w.settled }

// frontier stands for a set of work by the two members that can matter: the one
// that ends last, and the latest whose end is not known.
type frontier struct {
	last, open *work
}

func (f *frontier) add(w *work) {
	switch {
	case w == nil:
	case w.isOpen():
		if f.open == nil || w.sequence > f.open.sequence {
			f.refresh()
			f.open = w
		}
	case f.last == nil || w.end > f.last.end || w.end == f.last.end && w.sequence > f.last.sequence:
		f.last = w
	}
}

func (f *frontier) merge(other frontier) {
	f.add(other.last)
	f.add(other.open)
}

// refresh takes account of the open member having been settled since.
func (f *frontier) refresh() {
	if w := f.open; w != nil && w.settled {
		f.open = nil
		f.add(w)
	}
}

// end is the time that the set cannot have finished before.
func (f *frontier) end() int64 {
	var end int64
	if f.last != nil {
		end = f.last.end
	}
	if f.open != nil {
		end = max(end, f.open.end)
	}
	return end
}

// settle notes that the whole set had ended by some time. If nothing else
// explains why that was so late, the open member takes the blame.
func (f *frontier) settle(time int64, unexplained bool) {
	if f.open == nil {
		return
	}
	if unexplained {
		f.open.end = max(f.open.end, time)
	}
	f.open.settled = true
	f.refresh()
}
