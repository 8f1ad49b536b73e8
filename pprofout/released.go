package pprofout

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/run"
)

// readSentence reads a comment of a profile that has its totals only in words.
func readSentence(t *run.Totals, key, value string) (err error) {
	switch key {
	case keyProgram:
		t.Program = value
	case keyWall:
		t.Wall, err = time.ParseDuration(value)
	case keyMode:
		t.Mode, err = readMode(value)
	case keyPeriod:
		_, err = fmt.Sscanf(value, periodFormat, durationAt{&t.Period.From}, &t.Period.Run)
	case keyDevice:
		var d run.DeviceTime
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
	case keyPooled:
		t.PooledRanks, err = strconv.Atoi(value)
	case keyLoss:
		count, words, _ := strings.Cut(value, " ")
		loss := event.LossFromWords(0, words)
		loss.Count, err = strconv.ParseInt(count, 10, 64)
		t.Losses = append(t.Losses, loss)
	case keyNotice:
		t.Notices.Add(event.NoticeFromWords(value))
		// A merge of runs says only here how many there were.
		if runs := 0; strings.Contains(value, " runs were merged: ") {
			_, _ = fmt.Sscan(value, &runs)
			t.SideBySide = max(t.SideBySide, runs)
		}
	}
	return err
}

func readMode(words string) (run.Mode, error) {
	words, simulated := strings.CutSuffix(words, ", simulated driver")
	mode, known := map[string]run.Mode{
		"GPU times recorded": {UsedCUDA: true, Timed: true}, "GPU times missing": {UsedCUDA: true},
		"light": {UsedCUDA: true, Light: true}, "no CUDA call seen": {},
	}[words]
	if mode.Simulated = simulated; !known {
		return mode, errors.New("unknown mode")
	}
	return mode, nil
}

func readDevice(value string) (run.DeviceTime, error) {
	var d run.DeviceTime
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
