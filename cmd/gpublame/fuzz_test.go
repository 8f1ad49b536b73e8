package main

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"gpublame/attribution"
	"gpublame/internal/present/view"
	"gpublame/internal/recording"
	"gpublame/internal/run/load"
	"gpublame/internal/testkit/harness"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"
)

// These targets call the commands in this process, so that the fuzzer sees their coverage.

// call runs a command, and fails the test if what it prints could drive a terminal.
func call(t *testing.T, command *cobra.Command, arguments ...string) error {
	t.Helper()
	out, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	stdout, stderr := os.Stdout, os.Stderr
	os.Stdout, os.Stderr = out, out
	defer func() { os.Stdout, os.Stderr, _ = stdout, stderr, out.Close() }()
	command.SetArgs(arguments)
	command.SilenceErrors, command.SilenceUsage = true, true
	err = command.Execute()
	printed := string(harness.ReadFile(t, out.Name()))
	if err != nil {
		printed += printable(err)
	}
	if strings.ContainsFunc(printed, func(r rune) bool { return r < 0x7f && unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		t.Errorf("%s %q printed a control character: %q", command.Name(), arguments, printed)
	}
	return err
}

// readByEveryCommand checks that a file is refused by name, or that every format can be written.
func readByEveryCommand(t *testing.T, content []byte, original string) {
	path := harness.WriteFile(t, t.TempDir(), "spoilt", content)
	if err := call(t, reportCommand(), "--all", path); err != nil {
		if !strings.Contains(err.Error(), path) {
			t.Errorf("the error %q does not name the file", err)
		}
		return
	}
	for _, format := range []string{"json", "html", "pprof"} {
		if err := call(t, reportCommand(), "--format", format, "-o", os.DevNull, path); err != nil {
			t.Errorf("the text report was written, but not %s: %v", format, err)
		}
	}
	_ = call(t, reportCommand(), path, original)
	_ = call(t, reportCommand(), "--base", original, path)
	_ = call(t, reportCommand(), "--base", path, "--format", "json", original)
	_ = call(t, checkCommand(), "--base", original, "--max-idle", "10%", "--max-gain", "1s", path)
	_ = call(t, checkCommand(), "--write-allow", os.DevNull, path)
	if file, err := load.One(path, attribution.CriticalPath); err == nil {
		if server, err := view.Listen(0); err == nil {
			_ = server.Show([]*profile.Profile{pprofout.Encode(file.Run)}, true, false)
			server.Close()
		}
	}
	if recording.IsRecording(content) {
		_ = call(t, reportCommand(), "--blame", "overlap", path)
		_ = call(t, whatifCommand(), path)
		_ = call(t, whatifCommand(), "--remove", "*", "--kernel", "*=2", "--host", "*=3", "--format", "json", path)
		if err := call(t, timelineCommand(), "-o", os.DevNull, path); err != nil {
			t.Errorf("the report was written, but not the timeline: %v", err)
		}
	}
}

func plainProfile(t testing.TB, p *profile.Profile) []byte {
	var file bytes.Buffer
	if err := p.WriteUncompressed(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func FuzzAnyFile(f *testing.F) {
	seed := plainProfile(f, madeup.Training(2).Profile())
	original := harness.WriteFile(f, f.TempDir(), "original", seed)
	for _, content := range [][]byte{seed, seed[:len(seed)/2], harness.ReadFile(f, harness.Recording(f, "graph-O2")), []byte("\x1f\x8b\x08"), nil} {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content []byte) { readByEveryCommand(t, content, original) })
}

var awkwardTexts = []string{"", "\x1b[2J\n", "-9", "\xff%s\"", "[meanwhile]", "99999999999h"}

func FuzzSpoiltProfile(f *testing.F) {
	original := harness.WriteFile(f, f.TempDir(), "original", plainProfile(f, madeup.Training(2).Profile()))
	for seed, text := range awkwardTexts {
		f.Add(harness.RandomEdits(uint64(seed), 24), text)
	}
	f.Fuzz(func(t *testing.T, edits []byte, text string) {
		p := madeup.Training(2).Profile()
		harness.Spoil(p, edits, text, func() bool {
			if p.CheckValid() != nil {
				return false
			}
			_, err := pprofout.ReadTotals(p)
			return err == nil && !slices.ContainsFunc(p.Sample, func(s *profile.Sample) bool { return slices.Min(s.Value) < 0 })
		})
		readByEveryCommand(t, plainProfile(t, p), original)
	})
}

func FuzzSpoiltRecording(f *testing.F) {
	scenes := []string{"event-O2", "graph-O2", "pageable-O2", "poll-O2", "contention-O2", "torch-nvtx"}
	for seed, text := range awkwardTexts {
		f.Add(uint8(seed), harness.RandomEdits(uint64(seed), 24), text)
	}
	f.Fuzz(func(t *testing.T, scene uint8, edits []byte, text string) {
		original := harness.Recording(t, scenes[int(scene)%len(scenes)])
		chunks := harness.ReadChunks(t, original)
		var file bytes.Buffer
		write := func() bool {
			file.Reset()
			writer, err := recording.NewWriter(&file)
			for i := 0; err == nil && i < len(chunks); i++ {
				err = writer.Write(&chunks[i])
			}
			return err == nil && writer.Close() == nil
		}
		if harness.Spoil(chunks, edits, text, write); !write() {
			t.Fatal("the recording cannot be written")
		}
		readByEveryCommand(t, file.Bytes(), original)
	})
}

// FuzzArguments gives any text to each flag that has a syntax of its own.
func FuzzArguments(f *testing.F) {
	for _, seed := range []string{"heavy=2", "*=0.5x", "scenes.cu:40 (cudaMemcpy)", "12.5%", "1m30s", "**/[a-", "\xff*=NaN", " ()", "=", ""} {
		f.Add(seed)
	}
	path := harness.Recording(f, "event-O2")
	f.Fuzz(func(t *testing.T, text string) {
		for _, flag := range []string{"--remove", "--kernel", "--host", "--mine"} {
			_ = call(t, whatifCommand(), flag+"="+text, path)
		}
		_ = call(t, checkCommand(), "--max-idle="+text, path)
		var length span
		if length.Set(text) == nil && length < 0 {
			t.Errorf("%q is a length of %v", text, length)
		}
	})
}
