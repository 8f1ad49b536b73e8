package attribution

// SetStep makes an advance take steps of so many calls.
func (e *Engine) SetStep(calls int) { e.step = calls }
