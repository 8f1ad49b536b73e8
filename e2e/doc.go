// Package e2e tests the gpublame binary as a user runs it; see docs/testing.md.
package e2e
