package sourcefile

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A line that ends in "@ LOOP BRANCH" has that place, and one with "@ ?" has none.
var layouts = map[string]string{
	"python": `def step(x):
    launch()                     @ 0 0
    for layer in layers:         @ 3 0
        with scope:              @ 3 0
# for the record

            x = call(            @ 3 0
                x, "for you",    @ 3 0
            )
        if x.item() > 0:         @ 3 0
            log(x)               @ 3 10
        elif x[1:]:              @ 3 0
            log(x)  # while odd  @ 3 12
        if rare: log(x)          @ 3 14
        y = [f(a) for a in x]    @ 15 0
        if not rare:
            continue
        log(x)                   @ 3 17
    finish(                      @ 0 17
        f(a)                     @ 21 0
        for a in x
    )
class Solver:
    def run(
        self,
    ):
        launch()                 @ 0 0
launch()                         @ ?`,
	"c++": `static void
step(int a,
     int b)
{
  launch();                      @ 0 0
  for (int i = 0;
       i < n; i++)
  {
#ifdef X
    /* while we wait */
    launch();                    @ 6 0
#endif
    if (i % 50 == 49) {
      copy();                    @ 6 13
    } else {
      copy();                    @ 6 13
    }
    if (copy() != ok)            @ 6 0
      fail();                    @ 6 18
    if (i % 9) copy();           @ 6 20
    REPEAT(4) {
      launch();                  @ 21 0
    }
    do {
      launch();                  @ 24 0
    } while (more());
  }
}`,
	"not indented": `int main() {
  for (int i = 0; i < n; i++) {
  launch();                      @ ?
  }
  for (int i = 0; i < n; i++)
  launch();                      @ ?
  launch();                      @ 0 0
}`,
}

func TestALinesPlaceFollowsFromTheLayout(t *testing.T) {
	mark := regexp.MustCompile(`(?m) +@ (.*)$`)
	for name, marked := range layouts {
		clean := mark.ReplaceAllString(marked, "")
		for saved, text := range map[string]string{
			"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "tabs": strings.ReplaceAll(clean, "  ", "\t"),
			"trailing blanks": strings.ReplaceAll(clean, "\n", " \t\n"), "a byte order mark": "\ufeff" + clean,
		} {
			file := fileOf(text)
			for i, line := range strings.Split(marked, "\n") {
				want, got := mark.FindStringSubmatch(line), "?"
				if place, ok := file.PlaceOf(int64(i + 1)); ok {
					got = strconv.Itoa(int(place.Loop)) + " " + strconv.Itoa(int(place.Branch))
				}
				if want != nil && got != want[1] {
					t.Errorf("%s, %s, line %d: got %s for %s", name, saved, i+1, got, line)
				}
			}
		}
	}
}

func TestALineThatIsNotThereHasNoPlace(t *testing.T) {
	for _, number := range []int64{-1, 0, 3, 1 << 40} {
		if place, ok := fileOf("def f():\n  g()").PlaceOf(number); ok {
			t.Errorf("line %d has the place %v", number, place)
		}
	}
}
