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
)

// FormatVersion is the version of the profiles that Build makes, and the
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
	keyNotice    = "notice"

	modeTimed     = "GPU times recorded"
	modeUntimed   = "GPU times missing"
	modeLight     = "light"
	modeNoCUDA    = "no CUDA call seen"
	modeSimulated = ", simulated driver"

	// These serve both to print and to scan.
	deviceFormat      = "%q %q, uuid %q"
	timedDeviceFormat = "%q %q, busy %v, idle %v, unknown %v, before first work %v, after last work %v, uuid %q"
	repeatingFormat   = "busy %v, idle %v, on %q"
	kernelsFormat     = "%d, GPU records with no launch %d"
)

func (t *Totals) comments() []string {
	var comments []string
	add := func(key, format string, values ...any) {
		comments = append(comments, key+": "+event.Printable(fmt.Sprintf(format, values...)))
	}
	add(keyFormat, "%d", FormatVersion)
	add(keyProgram, "%s", t.Program)
	add(keyWall, "%v", t.Wall)
	add(keyMode, "%s", t.mode())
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
	add(keyCost, "%v", t.Cost)
	for _, loss := range t.Losses {
		add(keyLoss, "%d %s", loss.Count, loss.Plural())
	}
	for _, notice := range t.Notices {
		add(keyNotice, "%s", notice)
	}
	// The sentences are for people. Plain data cannot fail to encode.
	data, _ := json.Marshal(t)
	return append(comments, keyTotals+": "+string(data))
}

func (t *Totals) mode() string {
	mode := modeNoCUDA
	if t.Timed {
		mode = modeTimed
	} else if t.Light {
		mode = modeLight
	} else if t.UsedCUDA {
		mode = modeUntimed
	}
	if t.Simulated {
		mode += modeSimulated
	}
	return mode
}

// ReadTotals reads back the comments of a profile that Build made, ignoring
// those that other tools added. It refuses a merge of several runs, because
// pprof drops repeated comments, and the rest no longer add up.
func ReadTotals(p *profile.Profile) (Totals, error) {
	if err := checkFormat(p.Comments); err != nil {
		return Totals{}, err
	}
	if slices.Contains(p.Comments, CommentNarrowed) {
		return Totals{}, errors.New("this profile was fetched with types= or labels=, and lacks what gpublame needs; fetch it without them, or use go tool pprof")
	}
	var t Totals
	seen := map[string]int{}
	for _, comment := range p.Comments {
		key, value, _ := strings.Cut(comment, ": ")
		if err := t.read(key, value); err != nil {
			return Totals{}, fmt.Errorf("corrupt profile: comment %.100q: %w", comment, err)
		}
		seen[key]++
	}
	for _, key := range []string{keyProgram, keyWall, keyMode, keyCost} {
		if seen[key] == 0 {
			return Totals{}, fmt.Errorf("corrupt profile: it has no %q comment", key)
		}
	}
	if seen[keyWall] > 1 || seen[keyTotals] > 1 || int64(t.Wall) != p.DurationNanos {
		return Totals{}, errors.New("this profile is a merge of several runs; use the original files")
	}
	if Column(p, TypeWait) < 0 {
		return Totals{}, fmt.Errorf("corrupt profile: it has no %q sample type", TypeWait)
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

func (t *Totals) read(key, value string) (err error) {
	switch key {
	case keyTotals:
		*t = Totals{}
		err = json.Unmarshal([]byte(value), t)
	case keyProgram:
		t.Program = value
	case keyWall:
		t.Wall, err = time.ParseDuration(value)
	case keyMode:
		value, t.Simulated = strings.CutSuffix(value, modeSimulated)
		t.Timed, t.Light, t.UsedCUDA = value == modeTimed, value == modeLight, value != modeNoCUDA
		if !slices.Contains([]string{modeTimed, modeUntimed, modeLight, modeNoCUDA}, value) {
			err = errors.New("unknown mode")
		}
	case keyPart:
		err = t.Part.read(value)
	case keyDevice:
		var d DeviceTime
		d, err = readDevice(value)
		t.Devices = append(t.Devices, d)
	case keyRepeating:
		if len(t.Devices) == 0 {
			return errors.New("it follows no device")
		}
		d := &t.Devices[len(t.Devices)-1]
		_, err = fmt.Sscanf(value, repeatingFormat, durationAt{&d.RepeatingBusy}, durationAt{&d.RepeatingIdle}, new(string))
	case keyKernels:
		_, err = fmt.Sscanf(value, kernelsFormat, &t.Kernels, &t.UnmatchedWork)
	case keyCost:
		t.Cost, err = time.ParseDuration(value)
	case keyLoss:
		count, what, _ := strings.Cut(value, " ")
		loss := event.LossFromWords(0, what)
		loss.Count, err = strconv.ParseInt(count, 10, 64)
		t.Losses = append(t.Losses, loss)
	case keyNotice:
		t.Notices = append(t.Notices, event.NoticeFromWords(value))
	}
	return err
}

func readDevice(value string) (DeviceTime, error) {
	var d DeviceTime
	if _, err := fmt.Sscanf(value, deviceFormat, &d.Label, &d.Name, &d.UUID); err == nil {
		return d, nil
	}
	d.Timed = true
	_, err := fmt.Sscanf(value, timedDeviceFormat, &d.Label, &d.Name,
		durationAt{&d.Busy}, durationAt{&d.Idle}, durationAt{&d.Unknown}, durationAt{&d.Before}, durationAt{&d.After}, &d.UUID)
	return d, err
}

// durationAt scans a duration that a comma follows.
type durationAt struct{ to *time.Duration }

func (d durationAt) Scan(state fmt.ScanState, _ rune) error {
	token, err := state.Token(true, func(r rune) bool { return r != ',' })
	if err == nil {
		*d.to, err = time.ParseDuration(string(token))
	}
	return err
}
