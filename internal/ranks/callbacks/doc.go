// Package callbacks makes a communicator from the C callbacks of amgsrv.h. It needs cgo.
package callbacks
