// Package wrappers turns CUDA's headers into function tables, and the tables
// into the library that gpublame preloads. A wrapper leaves the arguments, the
// result and errno of the call that it observes untouched.
package wrappers
