// Package pprofout writes a run as a pprof profile, and reads it back. The same run
// always gives the same profile. Nothing else knows how a profile spells things.
package pprofout
