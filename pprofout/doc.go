// Package pprofout turns blame, and the names behind it, into a pprof profile.
// The same input always gives the same profile.
package pprofout
