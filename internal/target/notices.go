package target

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gpublame/internal/cbuild"
)

// Notices says how a program ended, and what it has left running that is no longer
// observed: "recorded", say.
func (o Outcome) Notices(program, observed string) []string {
	var notices []string
	if name := o.Signal(); name != "" {
		notices = append(notices, fmt.Sprintf("%s was killed by %s.", program, name))
	}
	if survivors := Survivors(); len(survivors) > 0 {
		notices = append(notices, "Still running, and no longer "+observed+": "+ListOf(survivors)+".")
	}
	return notices
}

// ConfinementNotices names each program that could not be preloaded, once.
func (p Program) ConfinementNotices(seen []Obstacle, library string, usedCUDA bool) []string {
	if own, found := p.Obstacle(); found {
		// While it ran it had the name of its file, not of a link, or only the start of that.
		file, _ := filepath.EvalSymlinks(p.Path)
		seen = append([]Obstacle{own}, slices.DeleteFunc(seen, func(o Obstacle) bool {
			return strings.HasPrefix(own.Name, o.Name) || o.Name == filepath.Base(file)
		})...)
	}
	var barred, notices []string
	for i, obstacle := range seen {
		isNew := !slices.ContainsFunc(seen[:i], func(earlier Obstacle) bool { return earlier.Name == obstacle.Name })
		if isNew && (!usedCUDA || obstacle.MayHideCUDA()) {
			barred = append(barred, obstacle.Name+" "+string(obstacle.Cause))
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
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}
