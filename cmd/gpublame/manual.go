//go:build manual

package main

import "gpublame/tools/manual"

func init() { taggedCommands = append(taggedCommands, manual.Command()) }
