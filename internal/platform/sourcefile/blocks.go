package sourcefile

import (
	"regexp"
	"strings"
)

// Indentation shows the blocks of Python and of C++ alike, and no optimiser changes it.

// A function is not followed further up than this many lines.
const longestFunction = 1000

var (
	loops             = regexp.MustCompile(`\b(for|while)\b|^(do|loop)\b`)
	isBareLoop        = regexp.MustCompile(`^(for|while) *\(.*\)$`)
	endsComprehension = regexp.MustCompile(`^for [^:]* in [^:]*[^:(\[]$`)
	opensBranch       = regexp.MustCompile(`^(if|elif|else|case|default|except)\b`)
	isWholeBranch     = regexp.MustCompile(`^(if|elif|else)\b.*([;}]|: +[^:]*[^:{])$`)
	skipsRest         = regexp.MustCompile(`\b(continue|return)\b`)
	opensFunction     = regexp.MustCompile(`^(async +)?def\b`)
	// These are run once, or begin a statement of several lines.
	opensNeither = regexp.MustCompile(`^((async +)?with|try|finally|switch|match)\b|[(\[,=\\]$`)
	comment      = regexp.MustCompile(`(^|\s)(#|//).*|/\*.*?(\*/|$)|^\*(\s|/|$).*`)
	quoted       = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)
)

// Place is where a line stands in its function.
type Place struct {
	Loop   int64 // the line that opens the innermost loop around it, or what may be one; 0 if there is none
	Branch int64 // the latest line inside that to decide whether it runs; 0 if none does
}

// shape is what the layout needs of a line.
type shape struct {
	code          string // with no comment, and with empty strings
	depth, closes int    // its indentation, and how many more braces it closes than it opens
	skipsRest     bool
}

func (f File) shapeOf(number int64) *shape {
	if f.shapes[number] == nil {
		line := f.Line(number)
		code := strings.TrimSpace(comment.ReplaceAllString(quoted.ReplaceAllString(strings.TrimSpace(line), `""`), ""))
		f.shapes[number] = &shape{code, indentation(line), strings.Count(code, "}") - strings.Count(code, "{"), skipsRest.MatchString(code)}
	}
	return f.shapes[number]
}

// PlaceOf reports false if the layout does not tell.
func (f File) PlaceOf(number int64) (place Place, ok bool) {
	if f.Line(number) == "" {
		return Place{}, false
	}
	own := f.shapeOf(number)
	if loops.MatchString(own.code) {
		return Place{Loop: number}, true
	}
	if endsComprehension.MatchString(f.shapeOf(number + 1).code) {
		return Place{Loop: number + 1}, true
	}
	if isWholeBranch.MatchString(own.code) {
		place.Branch = number
	}
	depth, unopened, isAdjacent := own.depth, 0, true
	for above := number - 1; above >= max(1, number-longestFunction); above-- {
		line := f.shapeOf(above)
		if line.code == "" {
			continue
		}
		if line.depth >= depth {
			// The body of a loop that is not indented would be missed.
			if unopened += line.closes; unopened < 0 || isAdjacent && isBareLoop.MatchString(line.code) {
				break
			}
			if line.skipsRest {
				place.Branch = max(place.Branch, above)
			}
			isAdjacent = false
			continue
		}
		depth, isAdjacent = line.depth, true
		switch head := line.code; {
		case strings.ContainsAny(head[:1], "{})]"):
			depth++ // it ends a head that begins further up
		case loops.MatchString(head):
			place.Loop = above
			return place, true
		case opensBranch.MatchString(head):
			place.Branch = max(place.Branch, above)
		case depth == 0 || opensFunction.MatchString(head):
			return place, true
		case !opensNeither.MatchString(head):
			place.Loop = above // a macro or a lambda may be run many times
			return place, true
		}
	}
	return Place{}, false
}

func indentation(line string) (columns int) {
	const tab = 8
	for _, c := range line {
		switch c {
		case ' ':
			columns++
		case '\t':
			columns += tab - columns%tab
		default:
			return columns
		}
	}
	return columns
}
