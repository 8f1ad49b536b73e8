package against

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"
)

func keepAll(string) bool { return true }

// logOf makes a text log of lines written as "THREAD CALL".
func logOf(lines ...string) string {
	var log strings.Builder
	for _, line := range lines {
		thread, call, _ := strings.Cut(line, " ")
		if !strings.HasSuffix(call, ">") {
			call += " <1.000 us>"
		}
		fmt.Fprintf(&log, "1/%s 0.000001 %s\n", thread, call)
	}
	return log.String()
}

func compare(t *testing.T, old, new string) string {
	t.Helper()
	c, err := read(strings.NewReader(old), "old.log", keepAll)
	if err == nil {
		_, err = c.Write([]byte(new))
	}
	if err != nil {
		t.Fatal(err)
	}
	report, _ := c.Report(120)
	return regexp.MustCompile(` +`).ReplaceAllString(strings.Join(report, "\n"), " ") + "\n"
}

func TestWhatCountsAsADifference(t *testing.T) {
	const a, b, c = " f(n=1) = CUDA_SUCCESS", " f(n=2) = CUDA_SUCCESS", " g(n=3) = CUDA_SUCCESS"
	const ready, notYet = "1 cuEventQuery(e=0x1) = CUDA_SUCCESS", "1 cuEventQuery(e=0x1) = CUDA_ERROR_NOT_READY"
	const device = "1 cuCtxGetDevice(device=[0]) = CUDA_SUCCESS"
	for name, test := range map[string]struct {
		old, new []string
		want     string
	}{
		"addresses":    {[]string{"1 f(p=0x12, q=[0x3], s={h=NULL})"}, []string{"9 f(p=0xab, q=[0x4], s={h=0x5})"}, "No difference from old.log in 1 call."},
		"null":         {[]string{"1 f(p=0x12)"}, []string{"1 f(p=NULL)"}, "! p 0x… NULL\n"},
		"element":      {[]string{"1 f(s={d=[1, 2]})"}, []string{"1 f(s={d=[1, 3]})"}, " s.d 1 1\n! s.d[1] 2 3\n"},
		"form":         {[]string{"1 f_v2()"}, []string{"1 f_ptsz()"}, "No difference"},
		"kernel":       {[]string{`1 f() kernel="a<1>"`}, []string{`1 f() kernel="a<2>"`}, "! (kernel) a<1> a<2>\n"},
		"module":       {[]string{`1 f() module="m/1.ptx"`}, []string{`1 f()`}, "No difference"},
		"order":        {[]string{"1" + a, "1" + c}, []string{"1" + c, "1" + a}, "! (function) f g\n"},
		"shorter":      {[]string{"1" + a, "1" + b}, []string{"1" + a}, " (before) f f\n! (function) f (no more calls)\n"},
		"other filter": {[]string{"1" + a}, []string{"1" + c, "1" + a}, "The log has no call of this function"},
		"crash":        {[]string{"1" + a}, []string{"1 f(n=1) = ? <unfinished>"}, "! (result) CUDA_SUCCESS ?\n"},
		"polls":        {[]string{device, notYet, device, notYet, device, ready, "1" + a}, []string{ready, "1" + a}, "No difference"},
		"other device": {[]string{device, "1" + a}, []string{"1 cuCtxGetDevice(device=[1]) = CUDA_SUCCESS", "1" + a}, "! (function) f cuCtxGetDevice\n"},
		"failed poll":  {[]string{ready, "1" + a}, []string{"1 cuEventQuery(e=0x1) = CUDA_ERROR_LAUNCH_FAILED"}, "CUDA_ERROR_LAUNCH_FAILED"},
		"measurement":  {[]string{"1 cuEventElapsedTime(ms=[1.5])"}, []string{"1 cuEventElapsedTime(ms=[2])"}, "No difference"},
		"version":      {[]string{"1 cuDriverGetVersion(v=[12080])"}, []string{"1 cuDriverGetVersion(v=[13000])"}, "was 12080, and is 13000.\nNo difference"},
		"inner first":  {[]string{"1 outer() = 0", "1 | inner() = 0"}, []string{"1 outer() = 1", "1 | inner() = 1"}, "(function) inner inner"},
		"resumed": {[]string{"1 outer()", "1 | inner()", "1 outer()", "1 | inner()"},
			[]string{"1 | inner()", "1 outer() <1 us, resumed>", "1 | inner()", "1 outer() <1 us, resumed>"}, "No difference"},
		"threads swapped":  {[]string{"1" + a, "2" + b, "1" + c}, []string{"7" + b, "8" + a, "8" + c}, "No difference from old.log in 3 calls.\n"},
		"work shared anew": {[]string{"1" + a, "1" + b, "2" + c}, []string{"1" + a, "2" + c, "2" + b}, "but for how threads shared them"},
		"one thread wrong": {[]string{"1" + c, "2" + a, "2" + a}, []string{"1" + a, "1" + b, "2" + c}, "line 3 this run, line 2\n (before) f f\n (function) f f\n! n 1 2\n"},
		"thread missing":   {[]string{"1" + a, "2" + c}, []string{"1" + a}, "! (function) g (no more calls)\n"},
		"later bytes": {[]string{"1" + a, "1 get() digest=01", "1 get() digest=02"}, []string{"1" + b, "1 get() digest=01", "1 get() digest=03"},
			"The first copy whose bytes differ:\n the log, line 3"},
	} {
		if got := compare(t, logOf(test.old...), logOf(test.new...)); !strings.Contains(got, test.want) {
			t.Errorf("%s: want %q in:\n%s", name, test.want, got)
		}
	}
}

const (
	textLine = `7/7 0.000001 f(x=[0.5], name="é", p=NULL) = CUDA_SUCCESS kernel="k" <1.000 us>` + "\n"
	jsonLine = `{"pid":7,"tid":7,"start_ns":1,"depth":0,"function":"f","args":{"x":[0.5],"name":"é","p":null},"result":"CUDA_SUCCESS","kernel":"k"}` + "\n"
)

func TestALogMayHaveBeenSavedAgain(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(textLine)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, log := range []string{
		jsonLine, "# a note\r" + strings.ReplaceAll(textLine, "\n", "\r"), string(wide), strings.TrimSpace(textLine),
		"\ufeff# a note\r\n\r\n  " + strings.ReplaceAll(textLine, "\n", " \r\n") + "gpublame: app was killed by SIGSEGV.\n",
		`{"args": {"name": "\u00e9", "p": null, "x": [5.0e-1]}, "function": "f", "kernel": "k", "new": {"a": 1}, "pid": 7, "result": "CUDA_SUCCESS", "tid": 7}`,
	} {
		if got := compare(t, log, textLine); !strings.HasPrefix(got, "No difference") {
			t.Errorf("with the log %q:\n%s", log, got)
		}
	}
}

func TestALogThatIsCutOrForeignNamesItsLine(t *testing.T) {
	damaged := []string{"hello, world", "{", `{"function":"f","calls":1}`, "\x1f\x8b\x08", "7/7 0.1 f(x=" + strings.Repeat("[", 100), strings.Repeat("x", 2<<20)}
	for _, whole := range []string{textLine, jsonLine} {
		for end := 1; end < len(whole)-1; end++ {
			damaged = append(damaged, whole[:end], whole[:len(whole)-1]+whole[:end])
		}
	}
	for _, line := range damaged {
		if _, err := read(strings.NewReader(textLine+line), "old.log", keepAll); err == nil || !strings.HasPrefix(err.Error(), "old.log, line 2: ") {
			t.Errorf("for %.100q got %v, want an error that names the line", line, err)
		}
	}
}

func FuzzCompare(f *testing.F) {
	f.Add(textLine+jsonLine, logOf("1 f() digest=1", "2 | g(a={b=[1]})", "3 f() digest=2"))
	f.Fuzz(func(_ *testing.T, old, new string) {
		if c, err := read(strings.NewReader(old), "old.log", keepAll); err == nil {
			_, _ = c.Write([]byte(new))
			c.Report(80)
		}
	})
}
