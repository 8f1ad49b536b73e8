package view

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/driver"
	"github.com/google/pprof/profile"

	"gpublame/attribution/event"
)

// pprofPages runs pprof as far as its web server, and returns its handlers by path.
func pprofPages(profiles []*profile.Profile, address string, openBrowser bool) (pages map[string]http.Handler, err error) {
	arguments := []string{"-http=" + address}
	for i := range profiles {
		arguments = append(arguments, strconv.Itoa(i))
	}
	defer hideSettings()()
	err = driver.PProf(&driver.Options{
		Flagset: &flags{flag.NewFlagSet("pprof", flag.PanicOnError), arguments},
		Fetch:   loaded(profiles),
		Sym:     noBinaries{},
		Obj:     noBinaries{},
		UI:      console{openBrowser},
		HTTPServer: func(server *driver.HTTPServerArgs) error {
			pages = server.Handlers
			return nil
		},
	})
	return pages, err
}

// hideSettings gives pprof a folder for its settings that cannot exist. It has no
// option for that, and refuses to start for a user with no home.
func hideSettings() (restore func()) {
	const name = "XDG_CONFIG_HOME"
	before, wasSet := os.LookupEnv(name)
	_ = os.Setenv(name, os.DevNull)
	if wasSet {
		return func() { _ = os.Setenv(name, before) }
	}
	return func() { _ = os.Unsetenv(name) }
}

// flags gives pprof a command line of its own.
type flags struct {
	*flag.FlagSet
	arguments []string
}

func (f *flags) StringList(name, value, usage string) *[]*string {
	return &[]*string{f.String(name, value, usage)}
}

func (f *flags) Parse(func()) []string {
	_ = f.FlagSet.Parse(f.arguments)
	return f.Args()
}

func (*flags) ExtraUsage() string   { return "" }
func (*flags) AddExtraUsage(string) {}

// loaded hands over profiles by their index. It names no source, so pprof saves no copy.
type loaded []*profile.Profile

func (l loaded) Fetch(index string, _, _ time.Duration) (*profile.Profile, string, error) {
	i, err := strconv.Atoi(index)
	return l[i], "", err
}

// noBinaries stands in for the tools that pprof would run on the files that a profile names.
type noBinaries struct{}

var errNoBinaries = errors.New("gpublame view opens no binaries")

func (noBinaries) Symbolize(string, driver.MappingSources, *profile.Profile) error { return nil }

func (noBinaries) Open(string, uint64, uint64, uint64, string) (driver.ObjFile, error) {
	return nil, errNoBinaries
}

func (noBinaries) Disasm(string, uint64, uint64, bool) ([]driver.Inst, error) {
	return nil, errNoBinaries
}

// console shows only pprof's errors.
type console struct{ openBrowser bool }

func (console) PrintErr(words ...any) {
	fmt.Fprintln(os.Stderr, "gpublame:", event.Printable(strings.Join(strings.Fields(fmt.Sprint(words...)), " ")))
}

func (c console) WantBrowser() bool                 { return c.openBrowser }
func (console) Print(...any)                        {}
func (console) ReadLine(string) (string, error)     { return "", io.EOF }
func (console) IsTerminal() bool                    { return false }
func (console) SetAutoComplete(func(string) string) {}
