package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"gpublame/attribution/event"
	"gpublame/internal/capture/collect"
	"gpublame/pprofout"
)

// The lengths of the kernels in programs/scene.c.
const heavyMs, lightMs = 90, 30

const remedyBusy = "Other work on the GPU or the processors can spoil the times, so try again when the machine is quiet. " +
	"If it fails then too, gpublame measures wrongly here: do not rely on its profiles."

func (r *recorded) wrongAnswers() error {
	const exact, sampled = 0.05, 0.25
	wrong := r.agrees(r.took("await_pair"), exact, pprofout.TypeWait, "main", "await_pair")
	if !r.totals.Timed {
		return wrong
	}
	gaps := r.took("compute") + r.took("nap")
	return errors.Join(wrong,
		r.agrees(heavyMs, exact, pprofout.TypeGPUTime, "launch_pair", "[gpu] heavy"),
		r.agrees(heavyMs, 2*exact, pprofout.TypeWait, "await_pair", "[gpu] heavy"),
		r.agrees(lightMs, 2*exact, pprofout.TypeWaitCause, "launch_pair", "[gpu] light"),
		r.agrees(gaps, sampled, pprofout.TypeGPUIdle))
}

func (r *recorded) wrongSamples(function string) error {
	return r.agrees(r.took(function), 0.4, pprofout.TypeHostTime, "main", function)
}

func (e *examination) where() string {
	if e.simulated {
		return "on the simulation"
	}
	return "on the GPU"
}

// checkScene tries again after wrong times, which a busy machine can cause.
func (e *examination) checkScene() Check {
	const attempts = 3
	for range attempts {
		scene, err := e.record(e.programs.scene)
		if err != nil {
			return failed("a known program could not be recorded "+e.where()+": "+err.Error(),
				"If the cause is a CUDA error, check that the GPU is free and that other CUDA programs run. Otherwise see docs/guide/troubleshooting.md.")
		}
		if scene.ms(pprofout.TypeSyncs) == 0 {
			said := scene.totals.Notices.Texts()
			for _, loss := range scene.totals.Losses {
				said = append(said, fmt.Sprint(loss.Count, " ", loss))
			}
			return failed("none of a known program's calls was seen. "+strings.Join(said, " "),
				"A sandbox must allow LD_PRELOAD, abstract Unix sockets, memfd_create and /proc, and ulimit -f and -v must leave 300 MB.")
		}
		if e.scene == nil || scene.faults() < e.scene.faults() {
			e.scene = scene
		}
		if scene.faults() == 0 {
			break
		}
	}
	if err := e.scene.wrongAnswers(); err != nil {
		return failed("a known program gave a wrong profile "+e.where()+": "+err.Error(), remedyBusy)
	}
	found := fmt.Sprintf("a known program gave the right profile %s: %.1f ms waited where its own clock says %.1f",
		e.where(), e.scene.ms(pprofout.TypeWait, "await_pair"), e.scene.took("await_pair"))
	if e.scene.totals.Timed {
		found += fmt.Sprintf(", %.1f of them for a kernel of %d", e.scene.ms(pprofout.TypeWait, "[gpu] heavy"), heavyMs)
	}
	return works("%s", found)
}

func (r *recorded) faults() int {
	return len(slices.DeleteFunc([]error{r.wrongAnswers(), r.wrongSamples("compute"), r.wrongSamples("nap")}, func(err error) bool { return err == nil }))
}

func (r *recorded) hasCUPTI() bool {
	return r.totals.Timed && !r.totals.Notices.Has(event.EstimatedTimes)
}

const needsScene = "needs the scene"

func (e *examination) checkCUPTI() Check {
	if err := collect.CheckCUPTISetting(); err != nil {
		return failed(err.Error(), "Correct GPUBLAME_CUPTI, or unset it to let gpublame search.")
	}
	switch {
	case e.simulated:
		return skipped("needs the driver")
	case e.scene == nil:
		return skipped(needsScene)
	case e.scene.hasCUPTI():
		return works("GPU times come from %s", cmp.Or(e.scene.printed["cupti"], "GPUBLAME_CUPTI"))
	}
	notices := e.scene.totals.Notices
	found, advice, _ := strings.Cut(cmp.Or(notices.First(event.NoCUPTI).Text, notices.First(event.NoGPUTimes).Text, "CUPTI started, but gave no GPU times"), ". ")
	if python, err := e.recordPython(); err == nil && python.hasCUPTI() {
		return failed(found+". Only Python programs get CUPTI, from their wheels",
			"For other programs, set GPUBLAME_CUPTI="+python.printed["cupti"])
	}
	return failed(found, cmp.Or(advice, "Unset GPUBLAME_CUPTI, or make it name a libcupti.so of the driver's CUDA version."))
}

func (e *examination) checkRunning() Check {
	return e.checkSamples("compute", "running",
		"Sampling needs timer_create, a ulimit -i above the number of threads, and a parent that does not block SIGURG.")
}

func (e *examination) checkBlocked() Check {
	return e.checkSamples("nap", "blocked",
		"gpublame must be allowed to read its own child through /proc: set kernel.yama.ptrace_scope to 0 or 1, "+
			"or start the container with --cap-add SYS_PTRACE.")
}

func (e *examination) checkSamples(function, state, remedy string) Check {
	if e.scene == nil {
		return skipped(needsScene)
	}
	got := e.scene.ms(pprofout.TypeHostTime, "main", function)
	if got == 0 {
		return failed(state+" threads are not sampled, so the GPU's idle time cannot be blamed on their code", remedy)
	}
	if err := e.scene.wrongSamples(function); err != nil {
		return failed(state+" threads are sampled wrongly: "+err.Error(), remedyBusy)
	}
	return works("%s threads are sampled, with their stacks: %.0f ms of %.0f", state, got, e.scene.took(function))
}

func (e *examination) recordPython() (*recorded, error) {
	return e.record(cmp.Or(e.Python, "python3"), e.programs.script, e.programs.sceneLibrary)
}

func (e *examination) checkPython() Check {
	const remedy = "Use a released CPython that has ctypes, or name the one that you use with --python."
	if _, err := exec.LookPath("python3"); err != nil && e.Python == "" {
		return skipped("there is no python3 in PATH; only Python programs need one")
	}
	if e.scene == nil {
		return skipped(needsScene)
	}
	python, err := e.recordPython()
	if err != nil {
		return failed("a Python program could not be recorded: "+err.Error(), remedy)
	}
	name := fmt.Sprintf("%s (%s)", python.printed["python"], python.printed["executable"])
	if python.ms(pprofout.TypeLaunches, "launch_from_python", "mark_gap") == 0 {
		return failed("stacks lack the Python frames of "+name+". "+python.totals.Notices.First(event.NoPythonFrames).Text, remedy)
	}
	return works("stacks show the Python frames of %s", name)
}
