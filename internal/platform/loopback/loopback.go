// Package loopback helps a server that is meant for this machine alone.
package loopback

import (
	"net"
	"strings"
)

// IsName reports whether a request's Host is one of loopback. Asking keeps out web pages
// whose own name was pointed at this machine. Any port will do, because ssh may
// forward from another.
func IsName(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}
