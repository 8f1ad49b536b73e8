package event

import "regexp"

var numberInName = regexp.MustCompile(`0x[[:xdigit:]]+|[0-9]+`)

// RangeFamily returns the name that ranges share when they differ only in their
// numbers: "step #" for "step 7".
func RangeFamily(name string) string { return numberInName.ReplaceAllString(name, "#") }
