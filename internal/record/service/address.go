package service

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
)

// ParseAddress takes PORT, :PORT or HOST:PORT, and returns HOST:PORT. With no host
// it is loopback. The offset is added to any port but 0, which means a free one.
func ParseAddress(text string, offset int) (string, error) {
	address := strings.TrimSuffix(strings.TrimPrefix(text, "http://"), "/")
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, digits, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil {
		return "", fmt.Errorf("%q is no address to listen on; write a port, such as 6060, or a host and a port, such as 0.0.0.0:6060", text)
	}
	if port != 0 {
		port += uint64(offset)
		if port > math.MaxUint16 {
			return "", fmt.Errorf("there is no port %d for this rank; choose a lower one than %s", port, digits)
		}
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), strconv.FormatUint(port, 10)), nil
}
