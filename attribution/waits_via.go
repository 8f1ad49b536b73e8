package attribution

// This file finds the waits that only an implicit rule of CUDA's brought about.

// implicitly marks a dependence as due to the legacy stream's order alone.
func (l link) implicitly() link {
	l.implicit = l.work != nil
	return l
}

// via says what alone made a wait depend on its target.
func (w *wait) via() Via {
	target := w.target.work
	switch {
	case target == nil || target.orphan || target.forgotten || w.site.Reason.IsImposed():
		return Directly
	case w.wholeContext:
		if target.thread != w.thread && target.stream != w.usedStream {
			return ViaWholeDevice
		}
	case w.target.implicit:
		return ViaDefaultStream
	case !target.timed && w.stream != nil && w.stream.context == target.stream.context:
		// Frontiers do not keep how untimed work came into them.
		if w.stream.isLegacy() && target.stream.blocking || w.stream.blocking && target.stream.isLegacy() {
			return ViaDefaultStream
		}
	}
	return Directly
}
