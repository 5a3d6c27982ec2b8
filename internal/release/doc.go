// Package release has only tests, of the project as a whole: its public surface, the direction
// of its imports, and the links and commands in its docs.
package release
