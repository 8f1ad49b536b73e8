package wrappers

import (
	"reflect"
	"slices"

	"gpublame/internal/platform/cbuild"
)

// Prebuild builds the libraries that packages carry: record's and trace's, each
// without --wrap and with --wrap all.
func Prebuild() error {
	for _, tables := range [][]Table{Tables(), allTables()} {
		if _, err := BuildLibrary(tables); err != nil {
			return err
		}
		if _, err := BuildTraceLibrary(tables); err != nil {
			return err
		}
	}
	return nil
}

// Covering returns the tables to build a library from, to wrap the chosen ones.
// A package has a library of all, which serves for any part of them. The caller
// must skip the functions that were not chosen.
func Covering(chosen []Table) []Table {
	if !cbuild.UsesPrebuilt() || chosen[len(chosen)-1].Kind < Library {
		return chosen
	}
	all := allTables()
	for _, table := range chosen {
		if !slices.ContainsFunc(all, func(known Table) bool { return known.Name == table.Name && reflect.DeepEqual(known, table) }) {
			return chosen
		}
	}
	return all
}

func allTables() []Table {
	all, err := Select([]string{"all"})
	if err != nil {
		panic("the built-in tables cannot be used together: " + err.Error())
	}
	return all
}
