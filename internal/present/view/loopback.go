package view

import (
	"net"
	"strings"
)

// IsLoopback reports whether a request's Host is one of loopback. Asking keeps out web pages
// whose own name was pointed at this machine. Any port will do, because ssh may
// forward from another.
func IsLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}
