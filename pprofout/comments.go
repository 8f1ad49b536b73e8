package pprofout

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"gpublame/attribution/event"
	"gpublame/internal/run"
)

// FormatVersion is the version of the profiles that Encode makes, and the
// latest that ReadTotals reads.
const FormatVersion = 1

// Each comment is "key: value". pprof prints those that do not start with '#'
// above its reports.
const (
	keyFormat    = "#gpublame profile format"
	keyTotals    = "#gpublame totals"
	keyProgram   = "program"
	keyWall      = "wall time"
	keyMode      = "mode"
	keyDevice    = "device"
	keyRepeating = "repeating part" // of the device in the comment before
	keyKernels   = "kernels"
	keyCost      = "estimated cost of recording"
	keyLoss      = "loss"
	keyPeriod    = "part"
	keyPooled    = "pooled ranks"
	keyNotice    = "notice"

	// These serve both to print and to scan.
	deviceFormat      = "%q %q, uuid %q"
	timedDeviceFormat = "%q %q, busy %v, idle %v, unknown %v, before first work %v, after last work %v, uuid %q"
	repeatingFormat   = "busy %v, idle %v, on %q"
	periodFormat      = "from %v, of run %q"
	kernelsFormat     = "%d, GPU records with no launch %d"
)

// CommentNarrowed marks a profile from which sample types or labels were taken.
const CommentNarrowed = "#narrowed to some sample types or labels"

func comments(t *run.Totals, slowed time.Duration) []string {
	var comments []string
	add := func(key, format string, values ...any) {
		comments = append(comments, key+": "+event.Printable(fmt.Sprintf(format, values...)))
	}
	add(keyFormat, "%d", FormatVersion)
	add(keyProgram, "%s", t.Program)
	add(keyWall, "%v", t.Wall)
	add(keyMode, "%s", t.Words())
	for _, d := range t.Devices {
		if d.Timed {
			add(keyDevice, timedDeviceFormat, d.Label, d.Name, d.Busy, d.Idle, d.Unknown, d.Before, d.After, d.UUID)
		} else {
			add(keyDevice, deviceFormat, d.Label, d.Name, d.UUID)
		}
		if d.RepeatingBusy != 0 || d.RepeatingIdle != 0 {
			add(keyRepeating, repeatingFormat, d.RepeatingBusy, d.RepeatingIdle, d.Label)
		}
	}
	if t.Timed {
		add(keyKernels, kernelsFormat, t.Kernels, t.UnmatchedWork)
	}
	add(keyCost, "%v", t.Cost+slowed)
	for _, loss := range t.Losses {
		add(keyLoss, "%d %s", loss.Count, loss.Plural())
	}
	for _, notice := range t.Notices {
		add(keyNotice, "%s", notice)
	}
	if t.Period.Run != "" {
		add(keyPeriod, periodFormat, t.Period.From, t.Period.Run)
	}
	if t.PooledRanks > 0 {
		add(keyPooled, "%d", t.PooledRanks)
	}
	// The sentences are for people. Plain data cannot fail to encode.
	data, _ := json.Marshal(t)
	return append(comments, keyTotals+": "+string(data))
}

// ReadTotals reads back the comments of a profile that Encode made, ignoring
// those that other tools added. It refuses a merge of several runs, because
// pprof drops repeated comments, and the rest no longer add up.
func ReadTotals(p *profile.Profile) (run.Totals, error) {
	if err := checkFormat(p.Comments); err != nil {
		return run.Totals{}, err
	}
	if slices.Contains(p.Comments, CommentNarrowed) {
		return run.Totals{}, errors.New("this profile was fetched with types= or labels=, and lacks what gpublame needs; fetch it without them, or use go tool pprof")
	}
	t := run.Totals{StartUnixNs: p.TimeNanos}
	isTyped := slices.ContainsFunc(p.Comments, func(comment string) bool { return strings.HasPrefix(comment, keyTotals+": ") })
	seen := map[string]int{}
	for _, comment := range p.Comments {
		var err error
		key, value, _ := strings.Cut(comment, ": ")
		if seen[key]++; !isTyped {
			err = readSentence(&t, key, value)
		} else if key == keyTotals {
			err = json.Unmarshal([]byte(value), &t)
		}
		if err != nil {
			return run.Totals{}, fmt.Errorf("corrupt profile: comment %.100q: %w", comment, err)
		}
	}
	for _, key := range []string{keyProgram, keyWall, keyMode, keyCost} {
		if seen[key] == 0 {
			return run.Totals{}, fmt.Errorf("corrupt profile: it has no %q comment", key)
		}
	}
	if seen[keyWall] > 1 || seen[keyTotals] > 1 || int64(t.Wall) != p.DurationNanos {
		return run.Totals{}, errors.New("this profile is a merge of several runs; use the original files")
	}
	if Column(p, TypeWait) < 0 {
		return run.Totals{}, fmt.Errorf("corrupt profile: it has no %q sample type", TypeWait)
	}
	return t, nil
}

func checkFormat(comments []string) error {
	for _, comment := range comments {
		value, ok := strings.CutPrefix(comment, keyFormat+": ")
		if !ok {
			continue
		}
		version, err := strconv.Atoi(value)
		if err != nil || version < 1 {
			return fmt.Errorf("corrupt profile: %.100q is not a format version", value)
		}
		if version > FormatVersion {
			return fmt.Errorf("this profile has format %d, and this gpublame reads up to %d; upgrade gpublame", version, FormatVersion)
		}
		return nil
	}
	return errors.New("not a gpublame profile: it was not written by gpublame record")
}
