package diagnosis

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/diagnosis/sites"
)

// Rollup divides the part that repeats among the pieces of a program.
type Rollup struct {
	By    string `json:"by"`
	Parts []Part `json:"parts"` // the largest first
}

// Part is one row of a rollup. Its times are sums over all steps, on the mean GPU. GPU and Idle add up to the verdict's.
type Part struct {
	Name   string        `json:"name"`
	GPU    time.Duration `json:"gpu_ns"`
	Idle   time.Duration `json:"idle_ns"`
	Waited time.Duration `json:"waited_ns"`

	Launches int64 `json:"launches"`
	Syncs    int64 `json:"syncs"`
	IsKnown  bool  `json:"-"` // a phase that a framework, or a telling name, shows

	collectives time.Duration // of GPU, until it is fitted
}

// Cost is what the part adds to a step: its waits overlap GPU time, and count only where that is not known.
func (p Part) Cost() time.Duration { return cmp.Or(p.GPU+p.Idle, p.Waited) }

// RollupKinds are the values of Options.By.
var RollupKinds = []string{byPhase, byRange, byModule, byFunction}

const byPhase, byRange, byModule, byFunction = "phase", "range", "module", "function"

var phaseOptimizer = loops.Optimizer.String()

const noRange, libraryCode = "(no range)", "library code"

// XLA's ranges list their arguments, of which one names the compiled function.
var compiledFunction = regexp.MustCompile(`hlo_module=([^,#]+)`)

// Those inside it name one of its operations.
var compiledOperation = regexp.MustCompile(`^Thunk:#.*\bhlo_op=([^,#]*[^,#._])`)

// CUB and Thrust put a range around each of their algorithms, and XLA around each operation. That is no phase of the program.
var algorithmRange = regexp.MustCompile(`^((cub|thrust)::|Thunk:#)`)

// rangeTitles says what each range is shown as: its family, or the short name in one of XLA's.
// Digits that never change, as in all2all, stay.
func (a *analysis) rangeTitles() map[string]string {
	titles, members := map[string]string{}, map[string]int{}
	for _, stack := range a.run.Catalog.Stacks {
		for _, name := range stack.Ranges {
			if _, isKnown := titles[name]; !isKnown {
				titles[name] = event.RangeFamily(name)
				members[titles[name]]++
			}
		}
	}
	for name, family := range titles {
		if match := compiledFunction.FindStringSubmatch(name); match != nil {
			titles[name] = match[1]
		} else if match := compiledOperation.FindStringSubmatch(family); match != nil {
			titles[name] = match[1]
		} else if members[family] == 1 {
			titles[name] = name
		}
	}
	return titles
}

// isOnlyLibraries is true of a stack with no line that a user would know.
func isOnlyLibraries(stack sites.Stack) bool {
	return !slices.ContainsFunc(stack, func(f sites.Frame) bool { return f.IsPython() || f.IsUsers() && f.HasName() })
}

func isPhase(role loops.Role) bool { return role >= loops.Data && role <= loops.Evaluation }

// asFunction turns a title such as "## Forward pass ##" into forward_pass.
func asFunction(title string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(title), func(c rune) bool { return !unicode.IsLetter(c) }), "_")
}

// phaseOf returns data, forward, backward, optimizer, evaluation or "".
func (a *analysis) phaseOf(stack sites.Stack) string {
	phase := loops.NoRole
	for _, frame := range slices.Backward(stack) {
		role := a.roleOf.Of(frame.Function, func(f *sites.Function) loops.Role { return a.roles.Of(f.Name, f.File) })
		// The outermost decides, but some trainers run the model from inside their optimizer.
		if isPhase(role) && (phase == loops.NoRole || phase == loops.Optimizer && role != loops.Data) {
			phase = role
		}
	}
	return phase.String()
}

// roller names the part that a stack is in.
type roller struct {
	*analysis
	by     string
	inLoop map[sites.Site]bool // the function of the longest loop, and its callers
	around map[string]bool     // the families of ranges that hold next to all of the run
	titles map[string]string   // of ranges

	hasOwnLoop bool // so that a thread with none of the program's lines only works for it
}

func (a *analysis) rollUp(by string, report *Report) *Rollup {
	r := roller{analysis: a, by: by, inLoop: map[sites.Site]bool{}, around: a.rangesAroundAll(), titles: a.rangeTitles()}
	if main := report.MainLoop(); main != nil {
		r.hasOwnLoop = main.Site.File != ""
		for _, function := range main.functions {
			r.inLoop[function] = true
		}
	}
	var parts table[string, Part]
	type share struct {
		origin
		part *Part
	}
	var shares []share
	last := ^event.StackID(0)
	a.eachSample(func(s *sample) bool { return s.counts && s.isOfGPU() && a.gpus.has(s.Device) }, func(s *sample) {
		if s.Stack != last || s.Meanwhile != 0 {
			origins := []origin{{s.stack, s.Stack, 1}}
			if forward := a.originsOf(s.stack); len(forward) > 0 && (by == byModule || by == byFunction) {
				origins = forward
			}
			// A framework's worker thread only waits for the program's own.
			last = s.Stack
			if s.Meanwhile != 0 {
				last = ^event.StackID(0)
				if !slices.ContainsFunc(s.stack, sites.Frame.IsPython) && !slices.ContainsFunc(s.stack, sites.Frame.IsUsers) {
					origins = []origin{{a.stackOf(s.Meanwhile), s.Stack, 1}}
				}
			}
			shares = shares[:0]
			for _, from := range origins {
				name, isKnown := r.nameOf(from.stack, event.Entry(a.run.Catalog.Stacks, from.id).Ranges)
				part := parts.at(name)
				part.Name, part.IsKnown, shares = name, isKnown, append(shares, share{from, part})
			}
		}
		for _, to := range shares {
			p := to.part
			p.GPU, p.Idle, p.Waited = p.GPU+to.of(s.gpuTime), p.Idle+to.of(s.idle), p.Waited+to.of(s.wait)
			if a.isCollective(s) {
				p.collectives += to.of(s.gpuTime)
			}
			p.Launches, p.Syncs = p.Launches+int64(to.share*float64(s.Launches)+0.5), p.Syncs+int64(to.share*float64(s.Syncs)+0.5)
		}
	})
	rollup := &Rollup{By: by, Parts: []Part{}}
	a.fitToBusy(parts.values, report.Time)
	for _, p := range parts.values {
		p.Idle, p.Waited = a.gpus.mean(p.Idle), a.runTime(p.Waited)
		p.Launches, p.Syncs = p.Launches/int64(a.lanes), p.Syncs/int64(a.lanes)
		if p.Cost() > 0 || p.Launches+p.Syncs > 0 {
			rollup.Parts = append(rollup.Parts, *p)
		}
	}
	sortBy(rollup.Parts, Part.Cost)
	return rollup
}

// fitToBusy counts work that runs side by side, on several streams or in ranks that share a GPU, only once.
// A collective counts only where it runs alone.
func (a *analysis) fitToBusy(parts []*Part, busy Breakdown) {
	var compute, collectives time.Duration
	for _, p := range parts {
		compute, collectives = compute+p.GPU-p.collectives, collectives+p.collectives
	}
	fit := func(part, all, most time.Duration) time.Duration {
		return min(a.gpus.mean(part), Fraction(most, part, all))
	}
	for _, p := range parts {
		p.GPU, p.collectives = fit(p.GPU-p.collectives, compute, busy.Compute)+fit(p.collectives, collectives, busy.Collectives), 0
	}
}

// rangesAroundAll finds those, such as "step 7", that say nothing of where in a step something is.
func (a *analysis) rangesAroundAll() map[string]bool {
	var names, families, divided tally[string]
	var all time.Duration
	a.eachValue(func(s *sample) {
		if calls := time.Duration(s.Launches + s.Syncs); s.counts && calls > 0 {
			all += calls
			ranges := event.Entry(a.run.Catalog.Stacks, s.Stack).Ranges
			for _, name := range ranges {
				names.add(name, calls)
			}
			if len(ranges) > 1 && !compiledFunction.MatchString(ranges[0]) {
				divided.add(event.RangeFamily(ranges[0]), calls)
			}
		}
	})
	for i, name := range names.keys {
		families.add(event.RangeFamily(name), *names.values[i])
	}
	around := map[string]bool{}
	for _, name := range names.keys {
		// Beside an evaluation a step holds less, and is known by the ranges that divide it.
		held := families.find(event.RangeFamily(name))
		around[name] = held >= all-all/50 || held > all/3*2 && divided.find(event.RangeFamily(name)) >= held-held/10
	}
	return around
}

func (r *roller) nameOf(stack sites.Stack, ranges []string) (name string, isKnown bool) {
	switch r.by {
	case byRange:
		var titles []string
		for _, name := range ranges {
			titles = append(titles, r.titles[name])
		}
		return cmp.Or(strings.Join(slices.Compact(titles), " > "), noRange), false
	case byModule:
		return moduleOf(stack), false
	case byFunction:
		if r.hasOwnLoop && isOnlyLibraries(stack) {
			return libraryCode, false
		}
		return stack.Site().AnyLine().String(), false
	}
	if phase := r.phaseOf(stack); phase != "" {
		return phase, true
	}
	if i := slices.IndexFunc(ranges, func(name string) bool { return !r.around[name] && !algorithmRange.MatchString(name) }); i >= 0 {
		title := r.titles[ranges[i]]
		if role := r.roles.Of(asFunction(title), ""); isPhase(role) {
			return role.String(), true
		}
		return title, false
	}
	return r.calleeOfLoop(stack), false
}

// calleeOfLoop returns the user's function that the loop had called, or else the loop's own line.
func (r *roller) calleeOfLoop(stack sites.Stack) string {
	// A decorator or a framework's function may stand between two of the user's.
	own := max(stack.Choose(false), 0)
	at := slices.IndexFunc(stack, func(f sites.Frame) bool {
		return r.inLoop[f.Where().AnyLine()] && (f.IsUsers() || f.IsPython() && !stack[own].IsUsers())
	})
	switch {
	case at < 0 && isOnlyLibraries(stack):
		return libraryCode
	case at < 0:
		return stack.Site().Function
	}
	for _, callee := range slices.Backward(stack[:at]) {
		if callee.IsUsers() && callee.IsInstalled && strings.HasPrefix(callee.Name, "_") && !stack[at].IsInstalled {
			break // a package's private wrapper says less than the line that called it
		}
		if callee.IsLike(stack[at].Function, false) {
			return callee.Name
		}
	}
	return stack[at].Where().Position()
}

// moduleOf returns the class of a model's innermost module, not counting a framework's own layers
// inside one of the user's. Outside a model it is the source file or the library.
func moduleOf(stack sites.Stack) string {
	builtIn := ""
	for _, frame := range stack {
		if class, isModule := strings.CutSuffix(frame.Name, ".forward"); isModule && frame.IsUsers() {
			return class
		} else if isModule {
			builtIn = cmp.Or(builtIn, class)
		}
	}
	site := stack.Site()
	return cmp.Or(builtIn, path.Base(cmp.Or(site.File, site.Module, site.String())))
}
