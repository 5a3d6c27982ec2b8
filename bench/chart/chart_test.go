package main

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

func TestBarsShareOneScale(t *testing.T) {
	svg, err := chart(strings.NewReader(`{"hardware": "<a card>", "results": [
		{"system": "a", "setup_s": 0.1, "solve_s": 0.05, "recorded_peers": {"total_s": 0.4}},
		{"system": "without peers", "setup_s": 9},
		{"system": "b", "setup_s": 0.1, "caller": {"create_s": 0.05, "setup_s": 0.15, "solve_s": 0.1}, "recorded_peers": {"total_s": 0.2}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	var drawing struct {
		Bars []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(svg), &drawing); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, bar := range drawing.Bars[4:] { // after the background and the legend
		got = append(got, bar.Width)
	}
	if want := []string{"520.0", "130.0", "65.0", "260.0", "260.0", "130.0"}; !slices.Equal(got, want) {
		t.Errorf("the bars are %v long, want %v", got, want)
	}
}

func TestNothingToDraw(t *testing.T) {
	for input, want := range map[string]string{"system  rows": "JSON", `{"results": [{"system": "a"}]}`: "peers"} {
		if _, err := chart(strings.NewReader(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", input, err, want)
		}
	}
}
