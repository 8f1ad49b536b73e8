package screen

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func TestTheBarIsDrawnLateAndErased(t *testing.T) {
	var out strings.Builder
	bar := &Bar{out: &out, label: "reading \x1b", width: 80, total: 200, due: time.Now().Add(time.Hour)}
	bar.Add(50)
	bar.due = time.Time{}
	if _, err := io.Copy(bar, strings.NewReader(strings.Repeat("x", 50))); err != nil {
		t.Fatal(err)
	}
	bar.Finish()
	bar.Add(100)
	bar.Finish()
	if want := "\r 50% [===============               ] reading \ufffd\r\x1b[K"; out.String() != want {
		t.Errorf("output = %q, want %q", &out, want)
	}
}

func TestAFileGetsNoBar(t *testing.T) {
	file, err := os.Create(t.TempDir() + "/log")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	bar := StartBar(file, "reading", 10)
	bar.due = time.Time{}
	bar.Add(5)
	bar.Finish()
	if text, err := os.ReadFile(file.Name()); err != nil || len(text) > 0 {
		t.Errorf("the file holds %q (%v), want nothing", text, err)
	}
}
