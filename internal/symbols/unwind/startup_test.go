package unwind

import (
	"testing"

	"gpublame/internal/testkit/fixture"
)

func TestTheCRuntimesUndescribedFunctionsHaveRules(t *testing.T) {
	for _, protection := range []string{"none", "full"} {
		library := fixture.Build(t, "gcc", "-shared -fPIC -fcf-protection="+protection+" testdata/library.c")
		table, addresses := NewTable(fixture.Open(t, library)), fixture.Addresses(t, library)
		for _, function := range []string{"_init", "_fini", "frame_dummy", "register_tm_clones", "deregister_tm_clones", "__do_global_dtors_aux"} {
			if got, want := table.Rule(addresses[function]), plainRule(SP, 8); got != want || addresses[function] == 0 {
				t.Errorf("%s: Rule(%s) = %+v, want %+v", protection, function, got, want)
			}
		}
	}
}

func TestUndescribedConstructorsHaveRulesOnlyIfTheyBalanceTheStack(t *testing.T) {
	library := fixture.Build(t, "gcc", fixture.Small+"testdata/constructors.s")
	table, addresses := NewTable(fixture.Open(t, library)), fixture.Addresses(t, library)
	unusable := Rule{CFABase: Unusable}
	for label, want := range map[string]Rule{
		"balanced": plainRule(SP, 8), "calling": savingRule(SP, 32), "callee": plainRule(SP, 8), "leaving": plainRule(SP, 8),
		"never_returns": unusable, "next_function": unusable, "realigns": unusable,
	} {
		if got := table.Rule(addresses[label]); got != want || addresses[label] == 0 {
			t.Errorf("Rule(%s) = %+v, want %+v", label, got, want)
		}
	}
}
