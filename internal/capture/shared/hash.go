package shared

// hash is the library's gb_hash.
func hash(key uint64, bits int) uint32 { return uint32(key * hashFactor >> (64 - bits)) }

// NameSlot says where a thread remembers having named a key. Another key takes its place there.
func NameSlot(key uint64) uint32 { return hash(key, nameBits) }
