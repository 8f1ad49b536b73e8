package collect

import (
	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

var languages = []struct {
	bit  uint32
	name string
}{{shared.LanguageGo, "Go"}, {shared.LanguageJava, "Java"}, {shared.LanguageNode, "JavaScript"}, {shared.LanguageJulia, "Julia"}}

// noteBlindSpots says what a process's stacks and samples cannot show.
func (f *runFacts) noteBlindSpots(status *shared.Status) {
	for _, language := range languages {
		if status.Languages&language.bit != 0 {
			f.notices.Note(event.ForeignFrames, "Stacks stop where "+language.name+" calls native code, since its frames cannot be read. "+
				"Waits and GPU times are whole; NVTX ranges can tell their callers apart.")
		}
	}
	switch {
	case status.Signal_taken == 0:
	case status.Languages&shared.LanguageGo != 0:
		f.notices.Note(event.NotSampled, "Go uses SIGURG itself, so the program's threads were not sampled while they ran.")
	default:
		f.notices.Note(event.NotSampled, "The program handles SIGURG itself, so its running threads were not sampled from then on.")
	}
}
