package diagnosis

import (
	"cmp"
	"slices"
	"strconv"
	"sync"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/knowledge"
)

// What kind of work keeps the GPU busy, and which of it has a faster form.

const kindCollective = "collectives"

// OtherKernels is the kind of those whose names say nothing.
const OtherKernels = "other kernels"

// namedRule is an entry of knowledge/kernels.txt.
type namedRule struct {
	name           string
	kernel, unless knowledge.Pattern
	devices        knowledge.Pattern
	factor         float64
}

var kernelRules = sync.OnceValue(func() map[string][]namedRule {
	rules := map[string][]namedRule{}
	for _, e := range knowledge.Table("kernels") {
		factor, _ := strconv.ParseFloat(e.Text("factor"), 64)
		rules[e.Kind] = append(rules[e.Kind], namedRule{e.Head, e.Pattern("name"), e.Pattern("unless"), e.Pattern("device"), factor})
	}
	return rules
})

func (r namedRule) fits(kernel string) bool {
	return r.kernel.Matches(kernel) && !r.unless.Matches(kernel)
}

// workClass is what the name of some work says.
type workClass struct{ kind, slowForm string }

func (a *analysis) classOf(s *sample) workClass {
	if a.isCollective(s) {
		return workClass{kind: kindCollective}
	}
	if s.Leaf.Work != event.KernelWork {
		return workClass{kind: "copies"}
	}
	class := a.classes.at(s.work)
	if class.kind == "" {
		first := func(rules []namedRule) string {
			if i := slices.IndexFunc(rules, func(r namedRule) bool { return r.fits(s.work) }); i >= 0 {
				return rules[i].name
			}
			return ""
		}
		*class = workClass{cmp.Or(first(kernelRules()["kind"]), OtherKernels), first(kernelRules()["slow"])}
	}
	return *class
}

// slowWork is the kernels of one slow form.
type slowWork struct {
	time  time.Duration
	count int64
	lines tally[sites.Site]
	work  tally[string]
	clues clues
}

func (a *analysis) addSlowWork(s *sample, form string) {
	slow := a.launches.slow.at(form)
	slow.time, slow.count, slow.clues = slow.time+s.gpuTime, slow.count+s.Launches, slow.clues.withLibraries(s.stack)
	slow.lines.add(a.launchSite(s), s.gpuTime)
	slow.work.add(s.work, s.gpuTime)
}

// workFindings is for a run that the GPU bounds. It promises no more than the host has to spare,
// which is the time that it waits.
func (a *analysis) workFindings(bound Bound) (findings []Finding) {
	if !bound.IsGPUWork() {
		return nil
	}
	for i, slow := range a.launches.slow.values {
		form := a.launches.slow.keys[i]
		spent := a.gpus.mean(slow.time)
		saves := min(spent-time.Duration(float64(spent)/a.factorOf(form)), a.runTime(a.waits.spare))
		if !a.reaches(saves, longWait) || isShort(slow.time*10, slow.count) {
			continue
		}
		advice := a.advice.find(slow.clues.with("kind", string(Work)).with("form", form))
		f := Finding{
			Kind: Work, Cause: form, Title: advice.why, Fixes: []string{advice.fix}, Saves: saves, UpTo: true,
			Time: slow.time, Count: slow.count, Counted: "launch", Inside: namedShares(&slow.work, mostShares),
		}
		f.Places = a.largestPlaces(&slow.lines)
		findings = append(findings, f)
	}
	return findings
}

// factorOf is 1 on a device that is not known to have the faster form.
func (a *analysis) factorOf(form string) float64 {
	for _, rule := range kernelRules()["faster"] {
		if rule.name == form && slices.ContainsFunc(a.gpus.devices, func(d Device) bool { return d.InUse && rule.devices.Matches(d.Name) }) {
			return rule.factor
		}
	}
	return 1
}
