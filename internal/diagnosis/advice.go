package diagnosis

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"gpublame/internal/knowledge"
)

// clues are what is known of a finding, each as "key=value".
type clues map[string]bool

func (c clues) with(key, value string) clues {
	more := clues{key + "=" + value: true}
	maps.Copy(more, c)
	return more
}

// cluesOf gathers what a sample's stack and labels say. advice.txt lists the keys.
func cluesOf(s *sample) clues {
	found := clues{"call=" + s.call: true, "reason=" + s.Reason.String(): true}
	for _, operator := range s.operators {
		found["op="+strings.TrimPrefix(operator, "aten::")] = true
	}
	site := s.stack.Index()
	for i, frame := range s.stack {
		if i <= site && !frame.IsUsers() {
			found["in="+frame.Name[strings.LastIndexAny(frame.Name, ".:")+1:]] = true
		}
		if frame.Framework != "" {
			found["library="+frame.Framework] = true
		}
	}
	return found
}

// advice is an entry of advice.txt.
type advice struct {
	conditions [][]string // one clue of each must be there
	why, fix   string
	readsBack  bool
}

type adviceTable []advice

var builtinAdvice = sync.OnceValue(func() (table adviceTable) {
	for _, e := range knowledge.Table("advice") {
		table = append(table, advice{parseConditions("kind=" + e.Kind + " " + e.Head), e.Text("why"), e.Text("fix"), e.Has("reads-back")})
	}
	return table
})

func parseConditions(text string) (conditions [][]string) {
	for condition := range strings.FieldsSeq(text) {
		key, values, _ := strings.Cut(condition, "=")
		var either []string
		for value := range strings.SplitSeq(values, "|") {
			either = append(either, key+"="+value)
		}
		conditions = append(conditions, either)
	}
	return conditions
}

// find returns the first entry that fits. The last of each kind fits anything.
func (t adviceTable) find(found clues) advice {
	unmet := func(either []string) bool {
		return !slices.ContainsFunc(either, func(clue string) bool { return found[clue] })
	}
	return t[slices.IndexFunc(t, func(entry advice) bool { return !slices.ContainsFunc(entry.conditions, unmet) })]
}
