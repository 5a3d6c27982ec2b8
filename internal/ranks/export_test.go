package ranks

// SetLongest shortens the longest message until restore is called.
func SetLongest(bytes int) (restore func()) {
	before := longest
	longest = bytes
	return func() { longest = before }
}
