package trace

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gpublame/internal/platform/arch"
	"gpublame/internal/platform/cbuild"
	"gpublame/wrappers"
)

const driverName = "libcuda.so.1"

// driver is a libcuda that the user has chosen. It is preloaded, which outranks any
// search path of the program's, and its folder of links is searched first, which
// serves a file of any name.
type driver struct{ preload, folder string }

func chooseDriver(written string, table *wrappers.Table) (*driver, error) {
	path, err := filepath.Abs(written)
	if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
		path, written = filepath.Join(path, driverName), filepath.Join(written, driverName)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err == nil {
		err = checkDriver(path, table)
	}
	var d *driver
	if err == nil {
		d, err = linkDriver(path)
	}
	if err == nil {
		err = d.checkLoads()
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok && d == nil {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use %s as the driver: %w", written, err)
	}
	return d, nil
}

func checkDriver(path string, table *wrappers.Table) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	file, err := elf.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err != nil {
		return errors.New("it is not a shared library, or is damaged")
	}
	defer func() { _ = file.Close() }()
	if file.Type != elf.ET_DYN || file.Machine != arch.Host.Machine {
		return errors.New("it is not a shared library for " + arch.Host.Name)
	}
	symbols, _ := file.DynamicSymbols()
	if !slices.ContainsFunc(symbols, func(symbol elf.Symbol) bool {
		_, known := table.Function(symbol.Name)
		return known && symbol.Section != elf.SHN_UNDEF
	}) {
		return errors.New("it has none of the driver's functions, such as cuInit")
	}
	return nil
}

// linkDriver uses the cache, since the program's children may outlive gpublame.
func linkDriver(path string) (*driver, error) {
	folder, err := cbuild.Build(cbuild.Recipe{Name: "driver", Files: map[string][]byte{"path": []byte(path)}})
	if err != nil {
		return nil, err
	}
	d := &driver{preload: path, folder: folder}
	if strings.ContainsAny(path, " :$") {
		d.preload = filepath.Join(folder, driverName)
	}
	links := map[string]string{driverName: path, "libcuda.so": path}
	// A driver loads its compiler by name, and needs its own version of it.
	neighbours, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range neighbours {
		if strings.HasPrefix(entry.Name(), "libnvidia-") || strings.HasPrefix(entry.Name(), "libcudadebugger.") {
			links[entry.Name()] = filepath.Join(filepath.Dir(path), entry.Name())
		}
	}
	for name, target := range links {
		if err := os.Symlink(target, filepath.Join(folder, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return d, err
		}
	}
	return d, nil
}

func (d *driver) settings() []string {
	return []string{"GPUBLAME_DRIVER=" + d.preload, strings.TrimSuffix("LD_LIBRARY_PATH="+d.folder+":"+os.Getenv("LD_LIBRARY_PATH"), ":")}
}

// checkLoads has the loader map the library and all that it needs, and run none of it.
func (d *driver) checkLoads() error {
	command := exec.Command(arch.Host.Loader, "--list", d.preload)
	command.Env = append(os.Environ(), d.settings()...)
	var complaint bytes.Buffer
	command.Stderr = &complaint
	if _, failed := errors.AsType[*exec.ExitError](command.Run()); failed {
		_, cause, _ := strings.Cut(strings.TrimSpace(complaint.String()), "shared libraries: ")
		return fmt.Errorf("it does not load: %s", cmp.Or(cause, "it is damaged"))
	}
	return nil
}
