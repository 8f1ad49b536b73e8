package whatif

// AnswerWithin is Answer, with only so many bytes to keep the run's dependencies in.
func AnswerWithin(path string, q Question, bytes int) (*Result, error) {
	return answer([]string{path}, q, bytes)
}
