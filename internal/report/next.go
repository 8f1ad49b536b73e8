package report

import (
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"gpublame/pprofout"
)

const mostFilesNamed = 3

func nextSteps(r *Report, options Options) []Step {
	steps := []Step{}
	if options.Peers != "" {
		steps = append(steps, Step{"compare the ranks", "gpublame report " + quotedGlob(options.Peers)})
	}
	if options.Path == "" || !r.UsedCUDA {
		return steps
	}
	files := quoted(options.Path)
	for _, path := range options.MergedWith {
		files += " " + quoted(path)
	}
	if len(options.MergedWith) >= mostFilesNamed {
		glob := commonGlob(append([]string{options.Path}, options.MergedWith...))
		if matches, _ := filepath.Glob(glob); len(matches) == 1+len(options.MergedWith) {
			files = quotedGlob(glob)
		}
	}
	purpose, sampleType := "see the GPU work that the host waits for", r.TellingSampleType()
	switch sampleType {
	case pprofout.TypeGPUTime:
		purpose = "see where the GPU's time goes"
	case pprofout.TypeGPUIdle:
		purpose = "see the host code that leaves the GPU idle"
	case pprofout.TypeHostTime:
		purpose = "see what the host does between its waits"
	default:
		if options.IsRecording && len(r.Findings) > 0 && r.Findings[0].Saves > 0 {
			steps = append(steps, Step{"predict the effect of removing waits", "gpublame whatif " + files})
		}
	}
	if sampleType != pprofout.TypeWait {
		files = "--sample " + sampleType + " " + files
	}
	return append(steps, Step{purpose, "gpublame view " + files})
}

// TellingSampleType returns the one that shows what bounds the run.
func (r *Report) TellingSampleType() string {
	switch {
	case !r.UsedCUDA:
		return pprofout.TypeHostTime
	case len(r.TopHostCode) > 0 && r.TopHostCode[0].Time > r.Waited:
		return pprofout.TypeHostTime
	case r.Verdict.Bound.IsGPUWork():
		return pprofout.TypeGPUTime
	case len(r.Findings) > 0:
		return r.Findings[0].SampleType()
	}
	return pprofout.TypeWait
}

// SampleType returns the one that shows a finding's stacks.
func (f Finding) SampleType() string {
	if f.Kind == Idle {
		return pprofout.TypeGPUIdle
	}
	return pprofout.TypeWait
}

var plainWord = regexp.MustCompile(`^[\w./@%+=:,-]+$`)

// quoted makes a path one word for a shell.
func quoted(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if plainWord.MatchString(path) {
		return path
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`").Replace(path) + `"`
}

// quotedGlob leaves the stars to the shell.
func quotedGlob(glob string) string {
	word := quoted(strings.ReplaceAll(glob, "*", "\x00"))
	if plainWord.MatchString(strings.ReplaceAll(glob, "*", "x")) {
		return strings.ReplaceAll(strings.Trim(word, `"`), "\x00", "*")
	}
	return strings.ReplaceAll(word, "\x00", `"*"`)
}

// commonGlob has a star for all in which paths differ, and one for each folder in that.
func commonGlob(paths []string) string {
	first := paths[0]
	start, end := len(first), len(first)
	for _, path := range paths {
		for !strings.HasPrefix(path, first[:start]) || start < len(first) && !utf8.RuneStart(first[start]) {
			start--
		}
	}
	end -= start
	for _, path := range paths {
		for end > len(path)-start || !strings.HasSuffix(path, first[len(first)-end:]) || end > 0 && !utf8.RuneStart(first[len(first)-end]) {
			end--
		}
	}
	return first[:start] + strings.Repeat("*/", strings.Count(first[start:len(first)-end], "/")) + "*" + first[len(first)-end:]
}
