// Package e2e tests the gpublame binary as a user runs it; see docs/contributing/testing.md.
package e2e
