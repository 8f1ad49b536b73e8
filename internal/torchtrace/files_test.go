package torchtrace_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run/analysis"
	"gpublame/internal/run/source"
	"gpublame/internal/torchtrace"
)

func readBack() string {
	var m madeUp
	m.add("cpu_op", "aten::mm", 0, 8, `"Input Dims": [[2, 2], []]`)
	m.launch("void at::native::gemm<float, 4>(float const*, int)", 7, 1, 10, 1000)
	m.add("cpu_op", "aten::item", 90, 1020, "")
	m.call("cudaMemcpyAsync", 100, 1010)
	m.work("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 7, 1002, 1004)
	m.call("cudaGetLastError", 1011, 1012)
	return m.String()
}

func gzipped(text string) string {
	var file bytes.Buffer
	writer := gzip.NewWriter(&file)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return file.String()
}

func TestEverySpellingGivesTheSameWaits(t *testing.T) {
	plain := readBack()
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(plain)); err != nil {
		t.Fatal(err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }
	for name, text := range map[string]string{
		"plain": plain, "gzipped": gzipped(plain), "compact": compact.String(), "UTF-16": utf16,
		"BOM and CRLF":        "\ufeff" + replace("\n", "\r\n"),
		"only the events":     plain[strings.Index(plain, "[") : strings.LastIndex(plain, "]")+1],
		"PyTorch 1.8":         replace("cpu_op", "Operator", "cuda_runtime", "Runtime", `"kernel"`, `"Kernel"`, "gpu_memcpy", "Memcpy", `"tid": 1`, `"tid": "1"`),
		"relative times":      replace(`"ts": 17000000000`, `"ts": 1`, `, "dur"`, `.250, "dur"`, "\n  ]", `], "baseTimeNanoseconds": 1700000000000000000`),
		"floats":              regexp.MustCompile(`"ts": 1(\d+)`).ReplaceAllString(plain, `"ts": 1.${1}e+15`),
		"escapes":             replace("<", `\u003c`, ">", `\u003e`),
		"inf in a kernel":     replace("0.5", "inf"),
		"a comma in an op's":  replace("[]]", "[],]"),
		"metadata of a user":  replace(`"schemaVersion": 1`, `"distributedInfo": 3, "deviceProperties": [{"id": "x"}]`),
		"a rank that is text": replace(`"schemaVersion": 1`, `"distributedInfo": {"rank": "3"}`),
	} {
		t.Run(name, func(t *testing.T) {
			if !torchtrace.IsJSON([]byte(text)) {
				t.Error("it is not recognized")
			}
			r := replay(t, text)
			wantWaits(t, r, map[string]time.Duration{"gemm<float, 4>": 900 * us, "copy DtoH": 4 * us})
			if site := report(r).WaitSites[0]; site.Operator != "aten::item" || site.Reason != "pageable_copy" {
				t.Errorf("the wait is %+v, want a pageable copy in aten::item", site)
			}
		})
	}
}

func TestAnEventThatIsNotJSONIsALossOfItsOwnKind(t *testing.T) {
	for name, want := range map[string]event.LossKind{"aten::mm": event.UnreadableFrames, "cudaMemcpyAsync": event.UnreadableEvents} {
		r := replay(t, strings.Replace(readBack(), name, `{"device": "cpu"}`, 1))
		if !slices.Equal(r.Losses, []event.Loss{{Kind: want, Count: 1}}) || r.Devices[0].Busy != 992*us {
			t.Errorf("with quotes in %s: losses = %v and busy = %v, want one of %s and 992µs", name, r.Losses, r.Devices[0].Busy, want)
		}
	}
}

func TestAnUnfitFileIsRefusedWithItsCause(t *testing.T) {
	whole := readBack()
	zipped := gzipped(whole)
	var hostOnly madeUp
	hostOnly.add("cpu_op", "aten::mm", 0, 8, "")
	for text, want := range map[string]string{
		whole[:len(whole)/2]:   "truncated",
		whole[:len(whole)-2]:   "truncated",
		zipped[:len(zipped)-4]: "truncated",
		zipped[:len(zipped)-8] + "\x00\x00\x00\x00\x00\x00\x00\x00": "checksum",
		whole + whole:                "a file of its own",
		`{"name": "a package"}`:      `no "traceEvents"`,
		`{"traceEvents": [{"a" 1}]}`: "not valid JSON near byte",
		`{"traceEvents": [{"ph": "X", "cat": "v8", "ts": 1}]}`: "no trace of torch.profiler",
		hostOnly.String(): "ProfilerActivity.CUDA",
		strings.Replace(whole, `"cudaMemcpyAsync", "pid": 1`, `"cudaMemcpyAsync", "pid": 2`, 1): "several processes",
		strings.Replace(whole, `"ts": 1700000000000090`, `"ts": 90`, 1):                         "out of range",
		gzipped(strings.Repeat("x", 257) + "ustar"):                                             "unpack it",
	} {
		if _, err := source.Open(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: the error is %v, want %q", text, err, want)
		}
	}
}

func TestKernelsHaveTheNamesThatARecordingGivesThem(t *testing.T) {
	for signature, want := range map[string]string{
		"sm80_xmma_gemm": "sm80_xmma_gemm",
		"ncclKernel_AllReduce_RING_LL_Sum_float(ncclDevComm*, unsigned long)":       "ncclKernel_AllReduce_RING_LL_Sum_float",
		"void (anonymous namespace)::softmax<float, 7>(float*, int)":                "softmax<float, 7>",
		"std::enable_if<!(1 > 2), void>::type mine::kernel<int>(mine::Params<int>)": "mine::kernel<int>",
	} {
		var m madeUp
		m.launch(signature, 7, 0, 10, 100)
		m.call("cudaStreamSynchronize", 20, 102)
		if got := slices.Collect(maps.Keys(waitsByWork(replay(t, m.String())))); !slices.Equal(got, []string{want}) {
			t.Errorf("%s is called %q, want %q", signature, got, want)
		}
	}
}

func FuzzWhatIsReadIsAValidRecording(f *testing.F) {
	f.Add(readBack())
	var m madeUp
	m.python("a.py(1): f", 0, 3000)
	m.launch("producer", 20, 0, 10, 1000)
	m.call("cudaStreamWaitEvent", 10, 12)
	m.launch("consumer", 7, 20, 1003, 2000)
	m.add("overhead", "Command Buffer Full", 21, 24, "")
	m.call("cudaEventSynchronize", 100, 2003)
	m.thread = 1
	m.add("cpu_op", "autograd::engine::evaluate_function: B", 2010, 2500, "")
	m.call("cudaGraphLaunch", 2020, 2030)
	m.work("gpu_memset", "Memset (Device)", 7, 2040, 2050)
	f.Add(m.String())
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := convert(t, strings.NewReader(text)); err == nil {
			if _, err := analysis.Replay(file, attribution.CriticalPath); err != nil {
				t.Fatal(err)
			}
		}
	})
}
