package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

// applyDiff makes the edit that a diff with no header shows.
func applyDiff(t *testing.T, path, diff string) {
	t.Helper()
	without := func(sign string) string {
		kept := regexp.MustCompile(`(?m)^[`+sign+`].*\n`).ReplaceAllString(diff, "")
		return regexp.MustCompile(`(?m)^.(.*)`).ReplaceAllString(kept, "$1")
	}
	before, after, found := strings.Cut(string(harness.ReadFile(t, path)), without("+"))
	if !found {
		t.Fatalf("this diff does not apply:\n%s", diff)
	}
	harness.WriteFile(t, filepath.Dir(path), filepath.Base(path), []byte(before+without("-")+after))
}

// lineMissing returns the first of the quoted lines that was not printed in its turn. Figures may differ, but not line numbers.
func lineMissing(quoted, printed string) string {
	figure := regexp.MustCompile(`([ (])-?\d[\d.,]*( [mun]?s\b)?`)
	printed = figure.ReplaceAllString(printed, "${1}N")
	for line := range strings.Lines(quoted) {
		var found bool
		if line != "…\n" {
			if _, printed, found = strings.Cut(printed, figure.ReplaceAllString(line, "${1}N")); !found {
				return line
			}
		}
	}
	return ""
}

func TestTheTutorialCanBeFollowed(t *testing.T) {
	harness.Slow(t)
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("there is no python3")
	}
	folder, commands := t.TempDir(), 0
	if err := os.CopyFS(folder, os.DirFS(harness.Path(t, "examples", "tutorial"))); err != nil {
		t.Fatal(err)
	}
	page, script := string(harness.ReadFile(t, harness.Path(t, "docs/guide/tutorial.md"))), filepath.Join(folder, "score.py")
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		switch language, text := block[1], block[2]; language {
		case "python":
			wantText(t, string(harness.ReadFile(t, script)), text)
		case "diff":
			applyDiff(t, script, text)
		case "text":
			for _, session := range strings.Split(text, "$ gpublame ")[1:] {
				commands++
				arguments, quoted, _ := strings.Cut(session, "\n")
				harness.Retry(t, func() error {
					run := harness.Gpublame(t, strings.Fields(arguments)...).In(folder).With("COLUMNS=120").TimedToAnyEnd()
					if missing := lineMissing(quoted, run.Stdout+run.Stderr); missing != "" {
						return fmt.Errorf("gpublame %s does not print %q: %v", arguments, missing, run)
					}
					return nil
				})
			}
		}
	}
	if commands < 7 {
		t.Errorf("the tutorial has %d commands, want 7 or more", commands)
	}
}

func TestTheTutorialsProgramIsAsSlowOnHardware(t *testing.T) {
	needGPU(t)
	run := harness.Gpublame(t, "demo", "--mine", "score.py", "python3", harness.Path(t, "examples", "tutorial", "score.py")).WithoutSimulation().Succeed()
	t.Log(run)
	wantText(t, run.Stderr, "on this machine's GPU", "SYNC-BOUND", "blocking copy (100 syncs", "score.py:39 score_batches", "waits for attention")
}

func TestAnyCommandAndEveryFlagOfRecordRunsWithNoGPU(t *testing.T) {
	harness.Slow(t)
	script := harness.Path(t, "examples", "tutorial", "score.py")
	for _, arguments := range [][]string{{"simulate", harness.Binary(t), "record", "--light"}, {"demo", "--light", "--duration", "1s"}} {
		run := harness.Gpublame(t, append(arguments, "python3", script)...).WithoutSimulation().Succeed()
		wantText(t, run.Stderr, "score.py", "syncs")
		if arguments[0] == "simulate" {
			wantText(t, run.Stderr, "on the simulated driver")
		}
	}
}
