// Package wrappers holds the function tables made from C headers, and turns them
// into libraries to preload. Unless a user's hook or option says otherwise, a
// wrapper leaves the arguments, the result and errno of the call that it observes untouched.
package wrappers
