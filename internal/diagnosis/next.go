package diagnosis

import (
	"path/filepath"
	"strings"
	"unicode/utf8"

	"gpublame/internal/present/screen"
	"gpublame/pprofout"
)

const mostFilesNamed = 3

func nextSteps(r *Report, options Options) []Step {
	steps := []Step{}
	if options.Peers != "" {
		steps = append(steps, Step{"compare the ranks", "gpublame report " + screen.ShellGlob(options.Peers)})
	}
	if options.Path == "" || !r.UsedCUDA {
		return steps
	}
	files := options.arguments()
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

// arguments make another command read the same.
func (o Options) arguments() string {
	var words []string
	for _, flag := range o.Chosen {
		words = append(words, screen.ShellFlag(flag[0], flag[1]))
	}
	paths := append([]string{o.Path}, o.MergedWith...)
	if len(paths) > mostFilesNamed {
		glob := commonGlob(paths)
		if matches, _ := filepath.Glob(glob); len(matches) == len(paths) {
			return strings.Join(append(words, screen.ShellGlob(glob)), " ")
		}
	}
	for _, path := range paths {
		words = append(words, screen.ShellWord(path))
	}
	return strings.Join(words, " ")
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
	if f.Kind == Work {
		return pprofout.TypeGPUTime
	}
	return pprofout.TypeWait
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
