package sites

// Memo remembers an answer for each function. Every frame of every stack may ask, so it is
// a slice, not a map. The zero value is ready to use.
type Memo[Answer any] struct {
	known []memoEntry[Answer] // by the function's number
}

type memoEntry[Answer any] struct {
	of     *Function // two finders give out the same numbers
	answer Answer
}

// Of returns what find says of a function.
func (m *Memo[Answer]) Of(f *Function, find func(*Function) Answer) Answer {
	if f.number >= len(m.known) {
		m.known = append(m.known, make([]memoEntry[Answer], f.number+1-len(m.known))...)
	}
	if m.known[f.number].of != f {
		m.known[f.number] = memoEntry[Answer]{f, find(f)}
	}
	return m.known[f.number].answer
}

// Forget drops all answers.
func (m *Memo[Answer]) Forget() { m.known = m.known[:0] }
