// Package chromium lets tests drive a page in headless Chromium, through the
// DevTools protocol on a pipe. The browser can reach nothing but loopback.
package chromium

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

const timeout = 2 * time.Minute

// Page is the one tab of a browser that ends with the test.
type Page struct {
	// Requests are the addresses that the page has asked for.
	Requests []string

	t        testing.TB
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	loads    int
}

type object = map[string]any

// Open shows an address in a laptop's window, or skips the test if there is no
// Chromium. An exception or a blocked resource on the page fails the test.
func Open(t testing.TB, url string) *Page {
	t.Helper()
	p := start(t)
	var tab struct{ TargetID, SessionID string }
	p.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	p.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	p.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Network", "Log"} {
		p.call(domain+".enable", nil, nil)
	}
	p.Resize(1280, 800)
	p.Visit(url)
	return p
}

func start(t testing.TB) *Page {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("this test needs chromium on PATH")
	}
	home := t.TempDir()
	browser := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+home,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--hide-scrollbars", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		browser.Args = append(browser.Args, "--no-sandbox") // or it refuses to start
	}
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "chromium"), os.NewFile(uintptr(ends[1]), "test")
	browser.ExtraFiles = []*os.File{theirs, theirs} // it reads descriptor 3, and writes 4
	browser.Env = append(os.Environ(), "HOME="+home, "XDG_CONFIG_HOME="+home)
	browser.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := browser.Start(); err != nil {
		t.Fatal(err)
	}
	_ = theirs.Close()
	kill := func() { _ = syscall.Kill(-browser.Process.Pid, syscall.SIGKILL) }
	watchdog := time.AfterFunc(timeout, kill)
	t.Cleanup(func() {
		watchdog.Stop()
		kill()
		_, _ = browser.Wait(), ours.Close()
	})
	return &Page{t: t, commands: ours, replies: bufio.NewReader(ours)}
}

func (p *Page) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal("chromium:", err)
	}
}

// call sends a command, and decodes its result unless that is nil.
func (p *Page) call(method string, params object, result any) {
	p.t.Helper()
	p.lastID++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{p.lastID, method, params, p.session})
	p.check(err)
	_, err = p.commands.Write(append(command, 0))
	p.check(err)
	reply := p.receive()
	for reply.ID != p.lastID {
		reply = p.receive()
	}
	if result != nil {
		p.check(json.Unmarshal(reply.Result, result))
	}
}

type message struct {
	ID            int
	Method        string
	Result, Error json.RawMessage
	Params        struct {
		Request struct{ URL string }
		Entry   struct{ Source string }
	}
}

func (p *Page) receive() (m message) {
	p.t.Helper()
	text, err := p.replies.ReadBytes(0)
	p.check(err)
	p.check(json.Unmarshal(text[:len(text)-1], &m))
	switch {
	case m.Error != nil, m.Method == "Runtime.exceptionThrown", m.Method == "Page.javascriptDialogOpening", m.Params.Entry.Source == "security":
		p.t.Fatalf("chromium: %s", text)
	case m.Method == "Network.requestWillBeSent":
		p.Requests = append(p.Requests, m.Params.Request.URL)
	case m.Method == "Page.loadEventFired":
		p.loads++
	}
	return m
}
