package size

import "testing"

func TestParse(t *testing.T) {
	for in, want := range map[string]int64{
		"0": 0, "123": 123, "010": 10, "12B": 12, "256MiB": 256 << 20, "4GB": 4e9, "4 gb": 4e9, "1.5GiB": 3 << 29,
		"2g": 2 << 30, "512Mi": 512 << 20, ".5kB": 500, "1.MiB": 1 << 20, "9223372036854775807": 1<<63 - 1,
	} {
		if got, err := Parse(in); got != want || err != nil {
			t.Errorf("Parse(%q) = %d, %v; want %d", in, got, err, want)
		}
	}
	for _, in := range []string{"", "-1", "GB", "1.5", "4XB", "1e400", "NaN", "9223372036854775808", "9000PiB"} {
		if got, err := Parse(in); err == nil {
			t.Errorf("Parse(%q) = %d, want an error", in, got)
		}
	}
}

func TestFormat(t *testing.T) {
	for in, want := range map[int64]string{
		0: "0 B", 1023: "1023 B", 1024: "1 KiB", 1<<20 - 1: "1 MiB", 3 << 29: "1.5 GiB", 256 << 20: "256 MiB", 4e9: "3.73 GiB",
	} {
		got := Format(in)
		if _, err := Parse(got); got != want || err != nil {
			t.Errorf("Format(%d) = %q (%v), want %q", in, got, err, want)
		}
	}
}
