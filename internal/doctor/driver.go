package doctor

import (
	"cmp"
	"fmt"
	"strconv"

	"gpublame/internal/simulation"
)

const (
	oldestDriver = 12000

	errorStub          = 34
	errorNoDevice      = 100
	errorNotReady      = 802
	errorMismatch      = 803
	errorCompatibility = 804

	remedyContainer = "In a container, pass the GPU in: docker run --gpus all, or apptainer --nv."
)

// driverFaults explains the errors of cuInit.
var driverFaults = map[int]Check{
	errorStub: failed("the libcuda.so.1 that was found is the Toolkit's stub, which is only for linking",
		"Take the stubs folder out of LD_LIBRARY_PATH."),
	errorNoDevice: {State: NoGPU, Found: "the driver finds no GPU",
		Remedy: "Check nvidia-smi and CUDA_VISIBLE_DEVICES. On a cluster, ask for a GPU: srun --gpus 1. " + remedyContainer},
	errorNotReady: failed("the system is not ready for CUDA",
		"On a machine with NVSwitch, start the nvidia-fabricmanager service of the driver's version."),
	errorMismatch: failed("libcuda.so.1 does not match the kernel's driver",
		"Reboot if the driver was just upgraded. Otherwise take any other libcuda.so.1, such as one in a compat folder, out of LD_LIBRARY_PATH."),
	errorCompatibility: failed("this GPU cannot use CUDA's forward-compatibility package",
		"Take the compat folder out of LD_LIBRARY_PATH, or upgrade the driver."),
}

func (e *examination) checkDriver() Check {
	check := diagnoseDriver(execute(nil, nil, e.programs.probe))
	if e.simulated = check.State != Works; e.simulated {
		check.Found += "; the other checks run on a simulated GPU"
	}
	return check
}

func diagnoseDriver(probe printed, err error) Check {
	const remedy = "Check that nvidia-smi works, and that you can open /dev/nvidiactl and /dev/nvidia-uvm. dmesg may name the cause."
	version, _ := strconv.Atoi(probe["version"])
	code, _ := strconv.Atoi(probe["error"])
	release := fmt.Sprintf("CUDA %d.%d", version/1000, version%1000/10)
	switch {
	case err != nil:
		return failed("the driver did not start: "+err.Error(), remedy)
	case probe["unloaded"] != "":
		return Check{State: NoGPU, Found: "no NVIDIA driver could be loaded (" + probe["unloaded"] + ")", Remedy: "Install the driver. " + remedyContainer}
	case code != 0:
		return cmp.Or(driverFaults[code], failed(fmt.Sprintf("the driver did not start: CUDA error %d", code), remedy))
	case probe["device"] == simulation.DeviceName:
		return Check{State: NoGPU, Found: "the driver that was found is gpublame's simulation", Remedy: "Take its folder out of LD_LIBRARY_PATH."}
	case version < oldestDriver:
		return failed("the driver is for "+release+", and gpublame needs 12 or later", "Upgrade the driver to release 525 or later.")
	}
	return works("%s, with a driver for %s", probe["device"], release)
}
