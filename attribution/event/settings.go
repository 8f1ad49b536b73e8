package event

// Settings is the ways in which some process of a run had set CUDA up that can make it
// slow. Only their presence is kept.
type Settings uint32

// Files store these values.
const (
	LaunchesBlock    Settings = 1 << iota // CUDA_LAUNCH_BLOCKING
	FewConnections                        // CUDA_DEVICE_MAX_CONNECTIONS below its default
	EagerLoading                          // CUDA_MODULE_LOADING=EAGER
	ForcedJIT                             // CUDA_FORCE_PTX_JIT
	NoJITCache                            // CUDA_CACHE_DISABLE
	NoMemoryCaching                       // PYTORCH_NO_CUDA_MEMORY_CACHING
	SyncsSleep                            // a context has the flag for blocking syncs
	PoolThresholdSet                      // a pool's release threshold was raised
	allSettingsPlusOne
)

// AllSettings has every setting that this version knows.
const AllSettings = allSettingsPlusOne - 1

// Has reports whether any of some settings is present.
func (s Settings) Has(some Settings) bool { return s&some != 0 }
