package target

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/platform/cbuild"
)

// Notices says how a program ended, and what it has left running that is no longer
// observed: "recorded", say.
func (o Outcome) Notices(program, observed string) (notices event.Notices) {
	if name := o.Signal(); name != "" {
		kind := event.Remark
		if o.Crashed() {
			kind = event.Crashed
		}
		notices.Note(kind, fmt.Sprintf("%s was killed by %s.", program, name))
	}
	if names := survivors(); len(names) > 0 {
		notices.Note(event.Remark, "Still running, and no longer "+observed+": "+ListOf(names)+".")
	}
	return notices
}

// ConfinementNotices names each program that could not be preloaded, once.
func (p Program) ConfinementNotices(unseen Unseen, library string, usedCUDA bool) []string {
	met := unseen.obstacles
	if own, found := p.obstacle(); found {
		// While it ran it had the name of its file, not of a link, or only the start of that.
		file, _ := filepath.EvalSymlinks(p.Path)
		met = append([]obstacle{own}, slices.DeleteFunc(met, func(o obstacle) bool {
			return strings.HasPrefix(own.name, o.name) || o.name == filepath.Base(file)
		})...)
	}
	var barred, notices []string
	for i, o := range met {
		isNew := !slices.ContainsFunc(met[:i], func(earlier obstacle) bool { return earlier.name == o.name })
		if isNew && (!usedCUDA || o.mayHideCUDA()) {
			barred = append(barred, o.name+" "+string(o.cause))
		}
	}
	if len(barred) > 0 {
		notices = append(notices, ListOf(barred)+", so gpublame's library could not be loaded into it, and its CUDA calls cannot be seen.")
	}
	if notice := cbuild.Notice(library); notice != "" {
		notices = append(notices, notice)
	}
	return notices
}

// ListOf joins the first few names.
func ListOf(names []string) string {
	const most = 8
	if len(names) > most {
		names = append(names[:most:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}

// survivors names the children that the program has left running. Those that end
// because it has, such as the helpers of Python's multiprocessing, get a moment to.
func survivors() []string {
	const grace, pause = 150 * time.Millisecond, 5 * time.Millisecond
	for deadline := time.Now().Add(grace); ; time.Sleep(pause) {
		var names []string
		for _, pid := range childrenOf("self") {
			if name := nameOf(pid); name != "" {
				names = append(names, fmt.Sprintf("%s (pid %s)", name, pid))
			}
		}
		if len(names) == 0 || time.Now().After(deadline) {
			return names
		}
	}
}
