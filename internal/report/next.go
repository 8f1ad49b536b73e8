package report

import (
	"regexp"
	"slices"
	"strings"

	"gpublame/pprofout"
)

func nextSteps(r *Report, options Options) []Step {
	steps := []Step{}
	if options.Path == "" || !r.UsedCUDA {
		return steps
	}
	file := quoted(options.Path)
	view := Step{"explore the profile in a browser", "gpublame view " + file}
	if options.IsRecording {
		if slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Kind == Wait && f.Saves > 0 }) {
			steps = append(steps, Step{"predict the effect of removing waits", "gpublame whatif " + file})
		}
		return append(steps, view)
	}
	step := Step{"see the GPU work that the host waits for", "go tool pprof -top "}
	switch {
	case r.Verdict.Bound == BoundByGPU || r.Verdict.Bound == BoundByCollectives:
		step = Step{"see where the GPU's time goes", step.Command + "-sample_index=" + pprofout.TypeGPUTime + " "}
	case len(r.Findings) > 0 && r.Findings[0].Kind == Idle:
		step = Step{"see the host code that leaves the GPU idle", step.Command + "-cum -sample_index=" + pprofout.TypeGPUIdle + " "}
	}
	step.Command += file
	return append(steps, step, view)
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
