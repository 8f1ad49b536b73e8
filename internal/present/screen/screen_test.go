package screen

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestOnlyATerminalGetsColor(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("no terminal can be made:", err)
	}
	defer func() { _ = terminal.Close() }()
	if err := unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: 97, Row: 30}); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TERM", "xterm")
	t.Setenv("COLUMNS", "60")
	t.Setenv("NO_COLOR", "")
	got := fmt.Sprint(Of(terminal), Of(new(strings.Builder)))
	t.Setenv("NO_COLOR", "1")
	if got += fmt.Sprint(Of(terminal)); got != "{97 29 true} {60 23 false}{97 29 false}" {
		t.Errorf("a terminal, a file, and a terminal with NO_COLOR = %s", got)
	}
}

func TestText(t *testing.T) {
	for got, want := range map[string]string{
		Duration(999_499):     "999 us",
		Duration(999_500):     "1.00 ms",
		Duration(-time.Hour):  "-3600 s",
		Bytes(12_345):         "12.3 kB",
		Count(1200, "launch"): "1,200 launches",
		Count(1, "sync"):      "1 sync",
		Percent(1, 0):         "0%",
		Clip("訓練訓練", 7):       "訓練...",
		fmt.Sprint(Wrap("aa bb cc dd ee", 5, ">", 2)): "[aa bb >c...]",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
