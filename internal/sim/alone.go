package sim

// EnvAlone is Env for a machine that may have a real CUPTI, among Python's wheels
// or in GPUBLAME_CUPTI. That one cannot serve the simulated driver.
func (i Installation) EnvAlone() []string {
	return append(i.Env(), "GPUBLAME_CUPTI="+i.LinkCUPTI()[0])
}
