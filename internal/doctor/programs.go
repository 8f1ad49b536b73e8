package doctor

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"gpublame/internal/platform/cbuild"
	"gpublame/internal/simulation"
)

var (
	//go:embed programs/probe.c
	probeSource []byte
	//go:embed programs/scene.c
	sceneSource []byte
	//go:embed programs/scene.py
	sceneScript []byte
)

// programs are the paths of what the checks run.
type programs struct {
	simulation                         simulation.Installation
	probe, scene, sceneLibrary, script string
}

// Prebuild builds the programs that packages carry.
func Prebuild() error {
	_, err := buildPrograms()
	return err
}

func buildPrograms() (p programs, err error) {
	if p.simulation, err = simulation.Build(); err != nil {
		return p, err
	}
	scene := map[string][]byte{"scene.c": sceneSource}
	driver := p.simulation.LinkDriver()[0]
	var builds errgroup.Group
	build := func(path *string, name string, files map[string][]byte, flags ...string) {
		builds.Go(func() (err error) {
			*path, err = p.simulation.Compile(name, files, flags...)
			return err
		})
	}
	build(&p.probe, "probe", map[string][]byte{"probe.c": probeSource}, "-ldl")
	build(&p.scene, "scene", scene, "-O2", "-g", driver)
	build(&p.sceneLibrary, "libscene.so", scene, "-O2", "-g", "-shared", "-fPIC", driver)
	folder, err := cbuild.Build(cbuild.Recipe{Name: "scene-script", Files: map[string][]byte{"scene.py": sceneScript}})
	p.script = filepath.Join(folder, "scene.py")
	return p, cmp.Or(builds.Wait(), err)
}

// A driver that is not kept loaded can take many seconds to start.
const patience = time.Minute

// printed is the NAME=VALUE lines of a program's output.
type printed map[string]string

// execute runs a command, which gets extra as its descriptor 3.
func execute(env []string, extra *os.File, words ...string) (printed, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	var stdout, stderr bytes.Buffer
	command.Env, command.Stdout, command.Stderr, command.ExtraFiles = append(os.Environ(), env...), &stdout, &stderr, []*os.File{extra}
	// record passes this signal on to its program.
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGTERM) }, time.Second
	err := command.Run()
	values := printed{}
	for line := range strings.Lines(stdout.String()) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[name] = value
	}
	switch {
	case ctx.Err() != nil:
		return values, fmt.Errorf("it did not end within %v", patience)
	case err != nil:
		// What follows an empty line is record's report.
		complaint, _, _ := strings.Cut("\n"+stderr.String(), "\n\nWrote ")
		return values, fmt.Errorf("%w: %s", err, cmp.Or(oneLine(complaint), "it gave no reason"))
	}
	return values, nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
