package collect

import (
	"fmt"
	"maps"
	"slices"

	"gpublame/internal/capture/shared"
)

// Peers takes in the processes of a traced run, whose rings package trace reads.
type Peers struct {
	listener *listener
	facts    runFacts
}

// ListenForPeers opens the socket to which processes bring their memory.
func ListenForPeers() (*Peers, error) {
	l, err := listen()
	if err != nil {
		return nil, err
	}
	// A process that waits for room learns from this that its reader lives.
	l.announceCUDA(true)
	return &Peers{listener: l}, nil
}

// Env returns the settings that lead the library here, given a role for each function.
func (p *Peers) Env(roles []byte) []string { return p.listener.settings(roles) }

// Accept passes on the processes that have arrived since the last call.
func (p *Peers) Accept(arrived func(pid int, memory *shared.Memory)) {
	for _, peer := range p.listener.accept(&p.facts) {
		arrived(peer.pid, peer.memory)
	}
}

// InjectNVTX returns the setting that makes NVTX call the library, unless another tool has it.
func (p *Peers) InjectNVTX(library string) []string { return injectNVTX(library, &p.facts) }

// Notices says what could not be seen.
func (p *Peers) Notices() []string {
	notices := p.facts.notices.Texts()
	for _, reason := range slices.Sorted(maps.Keys(p.facts.missed)) {
		notices = append(notices, fmt.Sprintf("%d processes were not traced: %s.", p.facts.missed[reason], reason))
	}
	return notices
}

// Close releases the socket.
func (p *Peers) Close() { p.listener.close() }
