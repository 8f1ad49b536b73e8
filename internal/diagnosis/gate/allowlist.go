package gate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/platform/listfile"
)

const (
	mostListBytes = 16 << 20
	mostLineBytes = 8 << 10
	mostGlobLines = 1000
	anyCount      = math.MaxInt64
	perStep       = "/step"
)

// AllowList says which sync points a run may have, and how often. The zero value allows none.
type AllowList struct {
	entries []*entry
	exact   map[string][]*entry // by the spelling of a key
	globs   []*entry
}

type entry struct {
	source    string // its file and line
	text      string
	pattern   *regexp.Regexp // nil if it has no wildcard
	most      int64
	isPerStep bool // in place of most
	perStep   float64
}

// spelling is how a list names a sync point, with a tab between its three parts.
// A character that a list cannot hold becomes "_".
func spelling(key diagnosis.WaitKey) string {
	spell := func(name, space string) string {
		name = strings.Join(listfile.Words(event.Printable(name)), space)
		name = strings.NewReplacer("#", "_", "*", "_", "?", "_").Replace(name)
		const longest = mostLineBytes / 8
		return cmp.Or(listfile.Trim(strings.ToValidUTF8(name[:min(len(name), longest)], "")), "_")
	}
	call := key.Call
	if !callName.MatchString(call) {
		call = "unknown"
	}
	return spell(key.File, "_") + "\t" + spell(key.Function, " ") + "\t" + spell(call, "_")
}

var callName = regexp.MustCompile(`^[A-Za-z_*?][\w*?]*$`)

// Read adds lines of FILE FUNCTION CALL [MOST]. An error starts with name and, if it
// has one, the line's number.
func (l *AllowList) Read(name string, r io.Reader) error {
	text, err := listfile.Read(r, "an allow-list", mostListBytes)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if l.exact == nil {
		l.exact = map[string][]*entry{}
	}
	for number, line := range listfile.Entries(text) {
		source := fmt.Sprintf("%s:%d", name, number)
		if err := l.add(source, line); err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
	}
	return nil
}

func (l *AllowList) add(source, line string) error {
	words := listfile.Words(line)
	if len(line) > mostLineBytes || slices.ContainsFunc(words, func(word string) bool { return strings.ContainsFunc(word, unicode.IsControl) }) {
		return errors.New("this is not a line of text; is the file an allow-list?")
	}
	e := &entry{source: source, most: anyCount}
	last := words[len(words)-1]
	if number, isPerStep := strings.CutSuffix(last, perStep); isPerStep && len(words) > 3 {
		count, err := strconv.ParseFloat(number, 64)
		if err != nil || strings.Trim(number, "0123456789.") != "" {
			return fmt.Errorf("%.40q is not a count for each step; write it as in 2/step or 0.1/step", last)
		}
		e.isPerStep, e.perStep, words = true, count, words[:len(words)-1]
	} else if len(words) > 3 && strings.ContainsAny(last[:1], "+-0123456789") {
		count, err := strconv.ParseUint(last, 10, 63)
		if err != nil {
			return fmt.Errorf("%.40q is not a count; write digits only, as in 1200", last)
		}
		e.most, words = int64(count), words[:len(words)-1]
	}
	call := words[len(words)-1]
	if len(words) < 3 || !callName.MatchString(call) {
		return fmt.Errorf("expected FILE FUNCTION CALL, and perhaps a count, as in \"train.py step cudaMemcpy 100\"; found %.80q", line)
	}
	e.text = words[0] + "\t" + strings.Join(words[1:len(words)-1], " ") + "\t" + call
	l.entries = append(l.entries, e)
	if !strings.ContainsAny(e.text, "*?") {
		l.exact[e.text] = append(l.exact[e.text], e)
		return nil
	}
	l.globs = append(l.globs, e)
	if len(l.globs) > mostGlobLines {
		return fmt.Errorf("an allow-list holds at most %d lines with wildcards", mostGlobLines)
	}
	var err error
	e.pattern, err = regexp.Compile("^" + sites.Wildcards(e.text) + "$")
	return err
}

// matches returns the entries that cover a sync point.
func (l *AllowList) matches(spelled string) []*entry {
	found := slices.Clone(l.exact[spelled])
	for _, e := range l.globs {
		if e.pattern.MatchString(spelled) {
			found = append(found, e)
		}
	}
	return found
}

// WriteAllowList writes the list that allows a run's sync points and no more, and
// returns how many those are. It counts those of the loop for each step of one rank, if told to.
func WriteAllowList(w io.Writer, r *diagnosis.Report, countsPerStep bool) (int, error) {
	if countsPerStep && r.MainLoop() == nil {
		return 0, errors.New("cannot count sync points for each step: " + noLoop)
	}
	if lacks := lacksCalls(r); len(lacks) > 0 {
		return 0, errors.New("cannot write an allow-list from this run: " + strings.Join(lacks, "; "))
	}
	lines := []string{
		"# The sync points that 'gpublame check --allow' accepts: FILE FUNCTION CALL MOST.",
		"# Without MOST, any count is accepted. * and ? are wildcards.",
	}
	points := syncPoints(r)
	for _, spelled := range slices.Sorted(maps.Keys(points)) {
		site := points[spelled]
		line := strings.ReplaceAll(spelled, "\t", "  ")
		if countsPerStep && site.LoopSyncs > 0 && !site.Passive {
			const digits = 1000
			each := math.Ceil(digits*float64(site.LoopSyncs)/stepsAt(site, r)) / digits
			line += "  " + strconv.FormatFloat(each, 'f', -1, 64) + perStep
		} else if !site.Passive {
			line += fmt.Sprint("  ", site.Syncs)
		}
		if site.Operator != "" {
			line += "  # " + event.Printable(site.Operator)
		}
		lines = append(lines, line)
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return len(points), err
}
