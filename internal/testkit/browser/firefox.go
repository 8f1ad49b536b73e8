package browser

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// With no names resolved and no proxy, Firefox's own services can reach no one.
const firefoxSettings = `user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
`

// firefox speaks WebDriver BiDi, which chromedp does not. Events are read while an answer is awaited.
type firefox struct {
	ctx    context.Context
	socket *websocket.Conn
	seen   *observed
	tab    string
	lastID int
}

type object = map[string]any

// answer has the fields that are read, of any command's result.
type answer struct {
	Contexts         []struct{ Context string }
	Result           struct{ Value any }
	ExceptionDetails struct{ Text string }
}

func startFirefox(ctx context.Context, t *testing.T, program string, seen *observed) (tab, error) {
	address, err := runFirefox(ctx, t, program)
	if err != nil {
		return nil, err
	}
	f := &firefox{ctx: ctx, seen: seen}
	if f.socket, _, err = websocket.Dial(ctx, address+"/session", nil); err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = f.socket.CloseNow() })
	f.socket.SetReadLimit(-1)
	if err := f.do("session.new", object{"capabilities": object{}}); err != nil {
		return nil, err
	}
	tree, err := f.ask("browsingContext.getTree", object{})
	if err != nil {
		return nil, err
	}
	f.tab = tree.Contexts[0].Context
	return f, f.do("session.subscribe", object{"events": []string{"network.beforeRequestSent", "log.entryAdded", "browsingContext.userPromptOpened"}})
}

// runFirefox returns the address at which it takes commands.
func runFirefox(ctx context.Context, t *testing.T, program string) (string, error) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "user.js"), []byte(firefoxSettings), 0o600); err != nil {
		return "", err
	}
	command := exec.CommandContext(ctx, program, "--headless", "--no-remote", "--profile", home, "--remote-debugging-port", "0", "about:blank")
	command.Env = []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + os.Getenv("PATH")}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	stderr, err := command.StderrPipe()
	if err != nil {
		return "", err
	}
	if err := command.Start(); err != nil {
		return "", err
	}
	drained := make(chan struct{})
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		// All its processes hold the pipe, so after this none writes to the folder.
		<-drained
		_ = command.Wait()
	})
	defer func() {
		go func() {
			_, _ = io.Copy(io.Discard, stderr)
			close(drained)
		}()
	}()
	var said []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); said = append(said, lines.Text()) {
		if address, found := strings.CutPrefix(lines.Text(), "WebDriver BiDi listening on "); found {
			return address, nil
		}
	}
	return "", fmt.Errorf("%s did not start:\n%s", program, strings.Join(said, "\n"))
}

func (f *firefox) ask(method string, parameters object) (answer, error) {
	f.lastID++
	if err := wsjson.Write(f.ctx, f.socket, object{"id": f.lastID, "method": method, "params": parameters}); err != nil {
		return answer{}, err
	}
	for {
		var message struct {
			ID                     int
			Method, Error, Message string
			Result                 answer
			Params                 struct {
				Level, Text, Message string
				Request              struct{ URL string }
			}
		}
		switch err := wsjson.Read(f.ctx, f.socket, &message); {
		case err != nil:
			return answer{}, fmt.Errorf("%s: %w", method, err)
		case message.Error != "":
			return answer{}, fmt.Errorf("%s: %s: %s", method, message.Error, message.Message)
		case message.ID == f.lastID:
			return message.Result, nil
		case message.Method == "network.beforeRequestSent":
			f.seen.request(message.Params.Request.URL)
		case message.Method == "browsingContext.userPromptOpened":
			f.seen.fault("the page opened the dialog %q", message.Params.Message)
		case message.Params.Level == "error":
			f.seen.fault("the page had the error %s", message.Params.Text)
		}
	}
}

func (f *firefox) do(method string, parameters object) error {
	_, err := f.ask(method, parameters)
	return err
}

func (f *firefox) visit(url string) error {
	return f.do("browsingContext.navigate", object{"context": f.tab, "url": url, "wait": "complete"})
}

func (f *firefox) back() error {
	return f.do("browsingContext.traverseHistory", object{"context": f.tab, "delta": -1})
}

func (f *firefox) resize(width, height int) error {
	return f.do("browsingContext.setViewport", object{"context": f.tab, "viewport": object{"width": width, "height": height}})
}

func (f *firefox) eval(expression string) (string, error) {
	got, err := f.ask("script.evaluate", object{"target": object{"context": f.tab}, "expression": expression, "awaitPromise": true})
	if got.ExceptionDetails.Text != "" {
		err = errors.New(got.ExceptionDetails.Text)
	}
	return fmt.Sprint(got.Result.Value), err
}

func (f *firefox) click(x, y float64) error {
	return f.perform("pointer", object{"type": "pointerMove", "x": int(x), "y": int(y)}, object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
}

func (f *firefox) press(key string) error {
	return f.perform("key", object{"type": "keyDown", "value": key}, object{"type": "keyUp", "value": key})
}

func (f *firefox) perform(device string, actions ...object) error {
	return f.do("input.performActions", object{"context": f.tab, "actions": []object{{"type": device, "id": device, "actions": actions}}})
}
