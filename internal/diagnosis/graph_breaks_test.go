package diagnosis

import (
	"slices"
	"testing"
	"time"

	"gpublame/internal/testkit/madeup"
)

const (
	guards    = "dynamo__custom_eval_frame|libtorch_python.so"
	wrappers  = "CompiledFunction.backward||" + madeup.Torch + "_functorch/_aot_autograd/runtime_wrappers.py|1"
	pieceCall = "CompiledFxGraph.__call__||" + madeup.Torch + "_inductor/output_code.py|1"
	piece     = "call||/tmp/torchinductor_me/ab/cab.py|1"
)

func resumed(class, line string, at int) string {
	return script(class+".torch_dynamo_resume_in_forward_at_"+line, at)
}

func findingOfBreaks(t *testing.T, r *madeup.Run) Finding {
	t.Helper()
	findings := analyze(t, r).Findings
	i := slices.IndexFunc(findings, func(f Finding) bool { return f.Cause == patternGraphBreak })
	if i < 0 {
		t.Fatalf("no graph break is among %+v", findings)
	}
	return findings[i]
}

func TestAGraphBreakSavesItsWaitAndTheTimeBetweenPieces(t *testing.T) {
	r := madeup.New(1)
	smallSteps(r, "Block.torch_dynamo_resume_in_forward_at_16", 18)
	readBack(r, []string{script("Block.forward", 16)}, 20, "is_nonzero", "item")
	r.Idle(r.Stack(script("Block.forward", 12), guards), 10_000, 80)
	r.Idle(r.Stack(script("step", 27), wrappers), 10_000, 30)
	r.Idle(r.Stack(script("Block.forward", 12), guards, piece), 10_000, 500)
	r.Idle(r.Stack(script("Block.forward", 12), guards, pieceCall, "[rare callees]"), 10_000, 50)
	r.Idle(r.Stack(script("step", 27), wrappers, piece), 10_000, 60)
	top := analyze(t, r).Findings[0]
	wantEqual(t, "the top finding", []any{top.Cause, top.Saves, top.Places[0].Site.String()}, []any{patternGraphBreak, 130 * ms, "train.py:16 Block.forward"})
}

func TestEachStepKeepsOnePiece(t *testing.T) {
	for blocks, want := range map[int]time.Duration{1: 200 * ms, 3: 300 * ms, 7: 350 * ms} {
		r := madeup.New(1)
		r.Blame.Loops = append(r.Blame.Loops, madeup.Loop(100, 5))
		for block := range blocks {
			for _, kernel := range []string{"add", "gelu"} {
				r.Launch(r.Stack(script("main", 50), script("Model.forward", 30+block), resumed("Block", "16", 16), piece, "cuLaunchKernel"), kernel, 100, 20)
			}
		}
		r.Idle(r.Stack(script("main", 50), script("Block.forward", 12), guards), 10_000, 400)
		wantEqual(t, "the saving", findingOfBreaks(t, r).AloneSaves, want)
	}
}

func TestALineThatOnlyCallsAFunctionWithABreakIsNotShown(t *testing.T) {
	r := madeup.New(1)
	first := []string{script("Block.forward", 16), resumed("Block", "16", 16)}
	second := []string{script("Block.forward", 16), resumed("Block", "16", 20), resumed("Block", "20", 20)}
	for _, frames := range [][]string{
		append([]string{script("Model.forward", 41)}, first...),
		append([]string{script("Model.forward", 41)}, second...),
		{script("Model.forward", 41), resumed("Model", "41", 41)},
	} {
		r.Launch(r.Stack(append(frames, piece, "cuLaunchKernel")...), "add", 100, 20)
	}
	r.Idle(r.Stack(script("Block.forward", 12), guards), 10_000, 400)
	var lines []int64
	for _, place := range findingOfBreaks(t, r).Places {
		lines = append(lines, place.Line)
	}
	wantEqual(t, "the lines", lines, []int64{16, 20})
}
