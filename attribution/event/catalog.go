package event

// Catalog gives the names behind the events' identifiers. In every table the
// entry with identifier n is at index n-1.
type Catalog struct {
	Modules   []Module
	Locations []Location
	Stacks    []Stack  // by StackID
	Kernels   []Kernel // by KernelID
	Groups    []Group  // by GroupID
	Devices   []Device // by DeviceID
	Places    []Place  // in no order
}

// Append adds the entries of more, which continue those of c.
func (c *Catalog) Append(more *Catalog) {
	c.Modules = append(c.Modules, more.Modules...)
	c.Locations = append(c.Locations, more.Locations...)
	c.Stacks = append(c.Stacks, more.Stacks...)
	c.Kernels = append(c.Kernels, more.Kernels...)
	c.Groups = append(c.Groups, more.Groups...)
	c.Devices = append(c.Devices, more.Devices...)
	c.Places = append(c.Places, more.Places...)
}

// Identifiers of the tables that attribution does not see.
type (
	// ModuleID names an entry of Catalog.Modules; 0 means none.
	ModuleID uint32
	// LocationID names an entry of Catalog.Locations.
	LocationID uint32
)

// Module is an executable or a shared library.
type Module struct {
	Path, BuildID string
}

// Location is one place in a program. One with no module is not machine code:
// the CUDA call, say.
type Location struct {
	Module  ModuleID
	Address uint64 // as the module's own symbols count; in Python, which of the line's separate stretches of bytecode
	Lines   []Line // inlined functions first; never empty
}

// Line is a function, and the source line in it where that is known.
type Line struct {
	Function   string // as shown
	SystemName string // the symbol, if there is one
	File       string
	Line       int64
}

// Place is where a line of some call's stack stands in its function. Only lines whose source was at hand have one.
type Place struct {
	File   string
	Line   int64
	Loop   int64 // the line that opens the innermost loop around it; 0 if there is none
	Branch int64 // the latest line inside that to decide whether it runs; 0 if none does
}

// Stack is a host stack, innermost first.
type Stack struct {
	Locations []LocationID
	Truncated bool     // the walk did not reach the thread's entry
	Ranges    []string // the NVTX ranges around it, outermost first
}

// Kernel is a function that runs on a device.
type Kernel struct {
	Name       string // as shown
	SystemName string // as the driver gives it
}

// Group holds the labels that some threads share. An empty one is left out.
type Group struct {
	Process, Thread, Rank string
}

// Device is a GPU.
type Device struct {
	Label string `json:"label"` // cuda:0
	Name  string `json:"name,omitempty"`
	UUID  string `json:"uuid,omitempty"`
	SMs   int64  `json:"sms,omitempty"` // its multiprocessors; 0 if not known
}

// Entry returns an entry of a table by its identifier, or the zero value if there is none.
func Entry[Item any, ID ~uint32](table []Item, id ID) (item Item) {
	if id > 0 && int(id) <= len(table) {
		item = table[id-1]
	}
	return item
}

// Slot returns an identifier's place in a slice that is indexed by them, which grows to have it.
func Slot[Slice ~[]Item, Item any, ID ~uint32](slice *Slice, id ID) *Item {
	if missing := int(id) + 1 - len(*slice); missing > 0 {
		*slice = append(*slice, make(Slice, missing)...)
	}
	return &(*slice)[id]
}
