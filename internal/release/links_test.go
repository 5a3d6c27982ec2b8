package release

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	code        = regexp.MustCompile("(?ms)^```.*?^```|`[^`\n]*`|^    [^\n]*")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
	docInText   = regexp.MustCompile(`\bdocs/[\w-]+\.md`)
)

// anchors returns the fragments that lead to a page's headings.
func anchors(page string) (names []string) {
	for _, m := range heading.FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return names
}

func exists(name string) bool {
	_, err := os.Stat(filepath.Join(root, name))
	return err == nil
}

// TestLinks follows the links within the project, and wants one from the README to every page of docs/.
func TestLinks(t *testing.T) {
	pages, listed := files(t, ".md"), map[string]bool{}
	for _, page := range pages {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
			if strings.Contains(m[1], ":") {
				continue
			}
			file, anchor, _ := strings.Cut(m[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if !exists(target) || anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s links to %s, which does not exist", page, m[1])
			}
			listed[target] = listed[target] || page == "README.md"
		}
	}
	for _, page := range pages {
		if path.Dir(page) == "docs" && !listed[page] {
			t.Errorf("README.md has no link to %s", page)
		}
	}
}

// TestPagesNamedInSource covers comments and messages.
func TestPagesNamedInSource(t *testing.T) {
	for _, suffix := range []string{".go", ".c", ".h", ".py", ".md", ".service"} {
		for _, name := range files(t, suffix) {
			for _, page := range docInText.FindAllString(read(t, name), -1) {
				if !exists(page) {
					t.Errorf("%s names %s, which does not exist", name, page)
				}
			}
		}
	}
}
