package knowledge

import (
	"regexp"
	"testing"
)

func TestLookingForLiteralsFirstChangesNoAnswer(t *testing.T) {
	texts := []string{"", "a", "adam", "ADAM", "torch/optim/sgd.py step", "xstep", "ab", "abab!", "grad_scaler"}
	for _, expression := range []string{`adam`, `(?i)adam`, `^(a|)$`, `(ab)+!`, `(ab)*$`, `optim/.*\bstep|^x?step$`, `grad(_scaler)?|\d`, `ada[mx]|abab|`} {
		pattern := Entry{fields: map[string][]string{"name": {expression}}}.Pattern("name")
		for _, text := range texts {
			if got, want := pattern.Matches(text), regexp.MustCompile(expression).MatchString(text); got != want {
				t.Errorf("%s on %q gives %t, want %t", expression, text, got, want)
			}
		}
	}
}
