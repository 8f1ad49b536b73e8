package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"gpublame/wrappers"
)

// wrapFlag is what --wrap was given.
type wrapFlag []string

func (w *wrapFlag) addTo(command *cobra.Command) {
	command.Flags().StringSliceVar((*[]string)(w), "wrap", nil,
		"also wrap these `LIBRARIES`: all, table files from 'gpublame gen', or any of "+strings.Join(wrappers.LibraryNames(), ", "))
}

// tables returns those of the driver, the runtime and the chosen libraries.
func (w *wrapFlag) tables() ([]wrappers.Table, error) {
	tables, err := wrappers.Select(*w)
	if err != nil {
		return nil, fmt.Errorf("--wrap: %w", err)
	}
	return tables, nil
}
