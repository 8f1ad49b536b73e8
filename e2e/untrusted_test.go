package e2e

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

func inflated(t *testing.T, path string) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(harness.ReadFile(t, path)))
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestNoOutputHoldsArgumentsEnvironmentOrStackMemory(t *testing.T) {
	t.Parallel()
	// Eight bytes, so that it fills every word of the stack that it is copied to.
	const secret = "s3cr3tXY"
	run := harness.Record(t, "--keep", "run.rec", "sh", "-c", `"$0" keep_secret `+secret+`; true`, cases(t, "untrusted"), secret).
		With("TOKEN="+secret, secret+"=1", "RANK="+secret).Succeed()
	wantSum(t, run.Profile, "launches", "main with_secret_on_stack", 4)
	harness.Gpublame(t, "timeline", "run.rec").In(run.Dir).Succeed()
	var chunks bytes.Buffer
	for _, chunk := range harness.ReadChunks(t, filepath.Join(run.Dir, "run.rec")) {
		fmt.Fprintf(&chunks, "%+v %+v", chunk, chunk.Run)
	}
	word := binary.LittleEndian.Uint64([]byte(secret))
	for name, content := range map[string][]byte{
		"report": []byte(run.Stderr), "recording": chunks.Bytes(),
		"profile": inflated(t, filepath.Join(run.Dir, harness.ProfileName)), "timeline": inflated(t, filepath.Join(run.Dir, defaultTimeline)),
		"page": []byte(harness.Gpublame(t, "report", "--format", "html").In(run.Dir).Succeed().Stdout),
	} {
		if !bytes.Contains(content, []byte("with_secret_on_stack")) {
			t.Errorf("the %s lacks even the function's name, so the search proves nothing", name)
		}
		// As an address it would be a number, perhaps less 1.
		for _, form := range [][]byte{[]byte(secret), binary.AppendUvarint(nil, word)[1:], []byte(strconv.FormatUint(word, 10)[:15])} {
			if bytes.Contains(content, form) {
				t.Errorf("the %s holds the secret, as %q", name, form)
			}
		}
	}
}

func TestAProgramThatWritesOverAllOfItsSharedMemory(t *testing.T) {
	harness.Slow(t)
	for _, how := range []string{"all", "threes", "small", "sparse"} {
		for seed, pause := range []string{"0", "150"} {
			if how == "all" && seed == 0 {
				continue
			}
			t.Run(how+" after "+pause, func(t *testing.T) {
				// The library's own threads may die of it, and the program with them.
				const script = `"$@"; echo status=$?; sed -n 's/^VmHWM:[^0-9]*/peak_kb=/p' /proc/$PPID/status`
				run := harness.Record(t, "--keep", "run.rec", "sh", "-c", script, "sh", cases(t, "untrusted"), "wreck", how, strconv.Itoa(seed), pause).
					With("COLUMNS=1000").Succeed()
				if status := run.Printed(t, "status"); status == 1 || run.Profile == nil {
					t.Fatalf("got %v, want a profile of a program that found the memory", run)
				} else if how != "sparse" && status == 0 {
					wantOnce(t, run, "process wrote over gpublame's memory")
				}
				if megabytes := run.Printed(t, "peak_kb") / 1024; megabytes > 300 {
					t.Errorf("gpublame used %.0f MB of memory", megabytes)
				}
				replayed := harness.Gpublame(t, "report", "--all", "run.rec").In(run.Dir).Succeed()
				if strings.Contains(replayed.Stdout, "recording is truncated") {
					t.Errorf("the recording is not whole: %v", replayed)
				}
			})
		}
	}
}

func TestEveryCommandSaysThatARecordingIsTruncated(t *testing.T) {
	t.Parallel()
	whole := harness.ReadFile(t, harness.Recording(t, "torch-item"))
	cut := harness.WriteFile(t, t.TempDir(), "cut.rec", whole[:len(whole)-1])
	for _, command := range []string{"report --all", "report --format json", "whatif", "timeline", "check --max-idle 100%"} {
		run := harness.Gpublame(t, append(strings.Fields(command), cut)...).Run()
		wantText(t, run.Stdout+run.Stderr, "recording is truncated")
	}
	command := viewer(t, cut)
	command.Stderr = nil
	stderr, err := command.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	command.Start()
	said, _ := bufio.NewReader(stderr).ReadString('\n')
	_ = command.Process.Kill()
	command.Wait()
	wantText(t, said, "recording is truncated")
}
