package main

import (
	"testing"

	"gpublame/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
