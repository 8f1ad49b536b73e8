package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

func addMineFlag(command *cobra.Command, mine *[]string) {
	command.Flags().StringArrayVar(mine, "mine", nil, "show each site at its innermost frame in a file or folder that matches `GLOB` (may be repeated)")
}

// span is a length of time. A plain number is seconds, as for sleep.
type span time.Duration

func (s *span) Type() string { return "duration" }

func (s *span) String() string {
	if *s == 0 {
		return ""
	}
	return time.Duration(*s).String()
}

func (s *span) Set(value string) error {
	if strings.Trim(value, "0123456789.") == "" {
		value += "s"
	}
	length, err := time.ParseDuration(value)
	if err != nil || length < 0 {
		return errors.New("write a length of time, such as 30s, 1.5m or 200ms")
	}
	*s = span(length)
	return nil
}
