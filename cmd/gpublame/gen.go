package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gpublame/internal/platform/outfile"
	"gpublame/internal/present/screen"
	"gpublame/wrappers"
	"gpublame/wrappers/headers"
)

type genOptions struct {
	unit                        headers.Unit
	library, output, standalone string
	wrap                        wrapFlag
}

func genCommand() *cobra.Command {
	var options genOptions
	command := &cobra.Command{
		Use:   "gen [flags] HEADER... --lib SONAME",
		Short: "Generate wrappers for a C library from its headers",
		Long: `Make a table of a library's functions, for --wrap.

With --standalone, write the sources of a preload library that needs no gpublame
and runs your own code before and after each call. --wrap then adds existing
tables, including driver and runtime, and needs no header.`,
		Example: `  gpublame gen cutensor.h --lib libcutensor.so.2 -I /usr/local/cuda/include
  gpublame record --wrap cutensor.tsv ./app
  gpublame gen --wrap driver --standalone hooks`,
		RunE: func(_ *cobra.Command, arguments []string) error {
			options.unit.Headers = arguments
			return options.run()
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.library, "lib", "", "the library's `SONAME`, such as libcublas.so.13, or its path")
	flags.StringArrayVarP(&options.unit.Include, "include", "I", nil, "look for included headers in `FOLDER` too")
	flags.StringArrayVarP(&options.unit.Defines, "define", "D", nil, "define a `MACRO`, as NAME or NAME=VALUE")
	flags.StringVarP(&options.output, "output", "o", "", "write the table to `FILE`, or with - to stdout (default NAME.tsv, for libNAME.so)")
	flags.StringVar(&options.standalone, "standalone", "", "write the sources of a preload library with hooks to `FOLDER`")
	options.wrap.addTo(command)
	return command
}

func (o *genOptions) run() error {
	fromHeaders := len(o.unit.Headers) > 0
	switch {
	case len(o.wrap) > 0 && o.standalone == "":
		return errors.New("--wrap chooses the tables of a standalone library, so it needs --standalone FOLDER")
	case !fromHeaders && (len(o.wrap) == 0 || o.library != "" || o.output != ""):
		return errors.New("name a header, as in 'gpublame gen foo.h --lib libfoo.so.1'")
	case fromHeaders && o.library == "":
		return errors.New("name the library with --lib, as in 'gpublame gen foo.h --lib libfoo.so.1'")
	}
	tables, err := wrappers.Choose(nil, o.wrap)
	if err != nil {
		return fmt.Errorf("--wrap: %w", err)
	}
	if fromHeaders {
		table, err := o.generateTable()
		if err != nil {
			return err
		}
		tables = wrappers.Join([]wrappers.Table{table}, tables)
	}
	if o.standalone == "" {
		return nil
	}
	return writeStandalone(o.standalone, tables)
}

func (o *genOptions) generateTable() (wrappers.Table, error) {
	generated, err := headers.Generate(o.library, o.unit)
	if err != nil {
		return wrappers.Table{}, err
	}
	table, soname := generated.Table, generated.Releases[0].Soname
	for _, omission := range table.Omitted {
		fmt.Fprintf(os.Stderr, "Left out %s: %s.\n", omission.Name, omission.Reason)
	}
	if generated.Binary == "" && table.Kind == wrappers.Library {
		fmt.Fprintf(os.Stderr, "%s was not found. If its symbols have versions other than that name, give --lib its path.\n", soname)
	}
	if o.standalone != "" && o.output == "" {
		return table, nil
	}
	path := cmp.Or(o.output, table.Name+".tsv")
	if path == "-" {
		_, err = io.WriteString(os.Stdout, table.Text())
		return table, err
	}
	if err := spareInputs(path, append([]string{generated.Binary}, o.unit.Headers...)...); err != nil {
		return table, err
	}
	if err := writeBytes(path, []byte(table.Text())); err != nil {
		return table, err
	}
	fmt.Fprintf(os.Stderr, "Wrote %s: %s of %s. Use it with --wrap %[1]s.\n", path, screen.Count(int64(len(table.Functions)), "function"), soname)
	return table, nil
}

func writeBytes(path string, content []byte) error {
	return writeTo(path, outfile.FunctionTable, func(out io.Writer) error {
		_, err := out.Write(content)
		return err
	})
}

// writeStandalone replaces what it generated earlier, and never a file that the user may have edited.
func writeStandalone(folder string, tables []wrappers.Table) error {
	files, err := wrappers.Standalone(tables)
	if err != nil {
		return err
	}
	exists := func(name string) bool {
		_, err := os.Lstat(filepath.Join(folder, name))
		return err == nil
	}
	if !exists(wrappers.GeneratedRules) {
		for _, name := range []string{wrappers.GeneratedFolder, "Makefile"} {
			if exists(name) {
				return fmt.Errorf("%s is not from gpublame; give --standalone another folder", filepath.Join(folder, name))
			}
		}
	}
	if err := os.MkdirAll(filepath.Join(folder, wrappers.GeneratedFolder), 0o777); err != nil {
		return err
	}
	// The rules come first, since they mark the folder as ours.
	for _, name := range append([]string{wrappers.GeneratedRules}, slices.Collect(maps.Keys(files))...) {
		if !strings.HasPrefix(name, wrappers.GeneratedFolder+"/") && exists(name) {
			continue
		}
		if err := os.WriteFile(filepath.Join(folder, name), files[name], 0o666); err != nil {
			return err
		}
	}
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	preload := "LD_PRELOAD=" + screen.ShellWord(filepath.Join(absolute, wrappers.StandaloneLibrary))
	// The loader splits LD_PRELOAD at spaces.
	if strings.Contains(absolute, " ") {
		preload = fmt.Sprintf("LD_LIBRARY_PATH=%s${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} LD_PRELOAD=%s", screen.ShellWord(absolute), wrappers.StandaloneLibrary)
	}
	fmt.Fprintf(os.Stderr, "Wrote %s. Put your code in %s, then run:\n  make -j -C %s\n  %s ./app\n",
		folder, filepath.Join(folder, "hooks.c"), screen.ShellWord(folder), preload)
	return nil
}
