package pprofout

import "testing"

func TestOneLossIsSaidInTheSingular(t *testing.T) {
	for what, want := range map[string]string{
		"launches have no GPU times":               "launch has no GPU times",
		"records lost because the rings were full": "record lost because the rings were full",
		LossOfOuterFrames:                          "stack lacks its outer frames, and is under [truncated]",
		"words of a later version":                 "words of a later version",
	} {
		if one, two := (Loss{1, what}).Words(), (Loss{2, what}).Words(); one != want || two != what {
			t.Errorf("got 1 %s and 2 %s, want 1 %s", one, two, want)
		}
	}
}
