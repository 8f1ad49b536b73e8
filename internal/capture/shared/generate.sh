#!/bin/sh
# Derives the Go types from the C header. cgo's own banner names local paths.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
go tool cgo -godefs -objdir "$scratch" -- -funsigned-char -I ../../../wrappers/c/shared layout_defs.go >"$scratch/layout"
{
  echo '// Code generated from shared.h by generate.sh. DO NOT EDIT.'
  grep -v '^//' "$scratch/layout"
} | gofmt >layout.go
