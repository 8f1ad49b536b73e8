package attribution

// SetStride makes an advance take steps of so many calls.
func (e *Engine) SetStride(calls int) { e.stride = calls }
