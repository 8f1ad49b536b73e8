package collective

import (
	"slices"
	"testing"
)

func TestAUsersNamesAreReadHoweverTheyAreSeparated(t *testing.T) {
	for _, text := range []string{"halo,my::reduce", "halo, my::reduce\r", "halo\nmy::reduce\n", `"halo;my::reduce"`, "\ufeffhalo\u00a0my::reduce"} {
		if got := splitNames(text); !slices.Equal(got, []string{"halo", "my::reduce"}) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}
