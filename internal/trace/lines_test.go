package trace

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/capture/shared"
	"gpublame/internal/trace/against"
	"gpublame/wrappers"
)

func allTables(t testing.TB) []wrappers.Table {
	tables, err := wrappers.Select([]string{"all"})
	if err != nil {
		t.Fatal(err)
	}
	return tables
}

func piece(flags uint16, data []byte) []byte {
	return append(binary.LittleEndian.AppendUint16(nil, flags|uint16(len(data))), data...)
}

// randomCall has any bytes for values, small ones often, and pieces that mostly fit.
func randomCall(f *function, random *rand.Rand) *call {
	noise := func(size int) []byte {
		data := make([]byte, size)
		for i := range data {
			if random.IntN(3) == 0 {
				data[i] = byte(random.Uint32() >> random.IntN(32))
			}
		}
		return data
	}
	f.prepare()
	c := &call{function: f, entry: noise(f.plan.ArgumentsSize), exit: noise(f.plan.ResultSize), returned: random.IntN(20) > 0, digest: random.Uint64N(2) * random.Uint64()}
	if f.plan.HasStatus && random.IntN(4) > 0 {
		clear(c.exit)
	}
	for _, follow := range f.plan.Follows {
		size := follow.Size
		if follow.Kind != wrappers.FollowValues || random.IntN(10) == 0 {
			size = random.IntN(40)
		}
		made := piece(uint16(random.IntN(8))<<13&^(shared.PieceUnread*uint16(random.IntN(2))), noise(size))
		if follow.Output {
			c.exit = append(c.exit, made...)
		} else {
			c.entry = append(c.entry, made...)
		}
	}
	return c
}

func TestEveryFunctionGivesOneLineThatMeansTheSameInBothFormats(t *testing.T) {
	tables := allTables(t)
	var logs [2][]byte
	for i, style := range []syntax{{json: false}, {json: true}} {
		functions, random := newFunctions(tables, style, nil), rand.New(rand.NewPCG(1, 2))
		for number := 1; number < len(functions); number++ {
			c := randomCall(&functions[number], random)
			(&reader{kernels: map[string][]byte{}}).nameKernel(c, kernelNames{})
			line := c.appendLine(nil, style.lineStart(1, 1), 0)
			if slices.IndexFunc(line, func(c byte) bool { return c < ' ' }) != len(line)-1 || style.json && !json.Valid(line) {
				t.Fatalf("%q is not one valid line", line)
			}
			logs[i] = append(logs[i], line...)
		}
	}
	path := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(path, logs[0], 0o600); err != nil {
		t.Fatal(err)
	}
	comparison, err := against.Read(path, Filter(nil).keeps)
	if err == nil {
		_, err = comparison.Write(logs[1])
	}
	if err != nil {
		t.Fatal(err)
	}
	if report, agrees := comparison.Report(200); !agrees {
		t.Error(strings.Join(report, "\n"))
	}
}

func named(t testing.TB, tables []wrappers.Table, style syntax, name string) *function {
	functions := newFunctions(tables, style, nil)
	i := slices.IndexFunc(functions[1:], func(f function) bool { return f.Name == name })
	if i < 0 {
		t.Fatal("no function is named", name)
	}
	functions[i+1].prepare()
	return &functions[i+1]
}

func TestAUnionShowsTheMemberThatItsTypeNames(t *testing.T) {
	f := named(t, wrappers.Tables(), syntax{}, "cuTexObjectGetResourceDesc")
	description := make([]byte, f.arguments[0].target.size)
	const linear, floats = 2, 0x20
	copy(description, []byte{linear, 0, 0, 0, 9, 9, 9, 9, 0xef, 0xbe, 0, 0, 0, 0, 0, 0, floats, 0, 0, 0, 4, 0, 0, 0, 64})
	got := string(f.arguments[0].target.append(nil, description))
	if want := "{resType=CU_RESOURCE_TYPE_LINEAR, res.linear.devPtr=0xbeef, res.linear.format=CU_AD_FORMAT_FLOAT, " +
		"res.linear.numChannels=4, res.linear.sizeInBytes=64, flags=0}"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestValuesOfAUsersLibraryAreShownAsTheyAre(t *testing.T) {
	table, err := wrappers.ParseTable("odd.tsv", strings.NewReplacer(" ", "\t", "_", " ").Replace(`table odd
library libodd.so.1
function text 0 void:void buf ptr:char*>const_i8 len i32:int
function create 0 void:void name ptr:char*>const_i8 size i32:int
function values 0 void:void wide u64:wide floats struct:floats bits struct:bits
struct floats 8 4
field v 0 2 f32:float
struct bits 1 1
field low 0 1 u8:unsigned:3
enum wide
value HIGH 4294967297
value LOW 1`))
	if err != nil {
		t.Fatal(err)
	}
	text := func(length int32) []byte {
		return append(binary.LittleEndian.AppendUint32(make([]byte, 8), uint32(length)), piece(0, []byte("abcPRIVATE"))...)
	}
	for _, test := range []struct {
		name  string
		entry []byte
		want  string
	}{
		{"text", text(3), `buf="abc", len=3`},
		{"text", text(-1), `buf="abcPRIVATE", len=-1`},
		{"text", text(99), `buf="abcPRIVATE", len=99`},
		{"create", text(3), `name="abcPRIVATE", size=3`},
		{"values", []byte{1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0x80, 0x3f, 0, 0, 0, 0x40, 0xa1}, "wide=HIGH, floats={v=[1, 2]}, bits={low=0xa1}"},
	} {
		c := call{function: named(t, []wrappers.Table{table}, syntax{}, test.name), entry: test.entry}
		if got, _ := c.appendArguments(nil); string(got) != test.want {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}

func TestWhichPointersAreFollowed(t *testing.T) {
	tables := allTables(t)
	for name, want := range map[string]string{
		"cuLaunchKernel":             "",
		"cuGetErrorName":             "out pStr",
		"cuDeviceGetPCIBusId":        "out pciBusId",
		"cuGraphInstantiate_v2":      "out phGraphExec, out phErrorNode",
		"cuGraphGetNodes":            "out numNodes",
		"cuGraphAddDependencies":     "from[numDependencies], to[numDependencies]",
		"cuLibraryLoadData":          "out library, out jitOptions[numJitOptions], out libraryOptions[numLibraryOptions]",
		"cudaGetErrorString":         "out result",
		"nvrtcCompileProgram":        "options[numOptions]",
		"cublasLtMatmul":             "algo",
		"nvrtcGetCUBIN":              "",
		"cudnnSetTensorNdDescriptor": "dimA[nbDims], strideA[nbDims]",
		"cudnnGetTensorNdDescriptor": "out dataType, out nbDims",
		"cufftPlanMany":              "out plan, out n[rank], out inembed[rank], out onembed[rank]",
	} {
		f := named(t, tables, syntax{}, name)
		var got []string
		for _, follow := range f.plan.Follows {
			text := map[bool]string{true: "out "}[follow.Output]
			if follow.Param == wrappers.NoParam {
				text += "result"
			} else if text += f.Params[follow.Param].Name; follow.Count != wrappers.NoParam {
				text += "[" + f.Params[follow.Count].Name + "]"
			}
			got = append(got, text)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s follows %q, want %q", name, got, want)
		}
	}
}

func TestNumbersAreSpeltAsFmtSpellsThem(t *testing.T) {
	for range 1000 {
		n := rand.Uint64()>>rand.IntN(64) | 1
		got := string(appendFixed(append(syntax{}.address(nil, n), ' '), n, 3, 1000))
		if want := fmt.Sprintf("%#x %d.%03d", n, n/1000, n%1000); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
