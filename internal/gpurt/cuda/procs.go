package cuda

// proc is an entry point of the driver.
type proc int

const (
	cuInit proc = iota
	cuGetErrorString
	cuDriverGetVersion
	cuDeviceGetCount
	cuDeviceGet
	cuDeviceGetName
	cuDeviceGetUuid
	cuDeviceTotalMem
	cuDeviceGetAttribute
	cuDeviceCanAccessPeer
	cuDevicePrimaryCtxRetain
	cuDevicePrimaryCtxRelease
	cuCtxCreate
	cuCtxDestroy
	cuCtxGetCurrent
	cuCtxSetCurrent
	cuCtxEnablePeerAccess
	cuModuleLoadDataEx
	cuModuleGetFunction
	cuModuleUnload
	cuMemGetInfo
	cuPointerGetAttribute
	cuMemAlloc
	cuMemFree
	cuMemHostAlloc
	cuMemFreeHost
	cuMemcpyAsync
	cuMemcpyHtoDAsync
	cuMemcpyDtoHAsync
	cuMemcpyPeerAsync
	cuMemsetD32Async
	cuStreamCreateWithPriority
	cuStreamDestroy
	cuStreamSynchronize
	cuStreamQuery
	cuStreamWaitEvent
	cuStreamBeginCapture
	cuStreamEndCapture
	cuEventCreate
	cuEventDestroy
	cuEventRecord
	cuEventSynchronize
	cuEventElapsedTime
	cuLaunchKernel
	cuGraphCreate
	cuGraphDestroy
	cuGraphAddKernelNode
	cuGraphKernelNodeSetAttribute
	cuGraphAddMemcpyNode
	cuGraphAddMemsetNode
	cuGraphInstantiateWithFlags
	cuGraphLaunch
	cuGraphExecDestroy
	cuGraphAddDependencies // drivers before 12.3 lack it
	procCount
)

// procNames holds the symbols, in the versions of cuda.h 12.4.
var procNames = [procCount]string{
	cuInit:                        "cuInit",
	cuGetErrorString:              "cuGetErrorString",
	cuDriverGetVersion:            "cuDriverGetVersion",
	cuDeviceGetCount:              "cuDeviceGetCount",
	cuDeviceGet:                   "cuDeviceGet",
	cuDeviceGetName:               "cuDeviceGetName",
	cuDeviceGetUuid:               "cuDeviceGetUuid_v2",
	cuDeviceTotalMem:              "cuDeviceTotalMem_v2",
	cuDeviceGetAttribute:          "cuDeviceGetAttribute",
	cuDeviceCanAccessPeer:         "cuDeviceCanAccessPeer",
	cuDevicePrimaryCtxRetain:      "cuDevicePrimaryCtxRetain",
	cuDevicePrimaryCtxRelease:     "cuDevicePrimaryCtxRelease_v2",
	cuCtxCreate:                   "cuCtxCreate_v2",
	cuCtxDestroy:                  "cuCtxDestroy_v2",
	cuCtxGetCurrent:               "cuCtxGetCurrent",
	cuCtxSetCurrent:               "cuCtxSetCurrent",
	cuCtxEnablePeerAccess:         "cuCtxEnablePeerAccess",
	cuModuleLoadDataEx:            "cuModuleLoadDataEx",
	cuModuleGetFunction:           "cuModuleGetFunction",
	cuModuleUnload:                "cuModuleUnload",
	cuMemGetInfo:                  "cuMemGetInfo_v2",
	cuPointerGetAttribute:         "cuPointerGetAttribute",
	cuMemAlloc:                    "cuMemAlloc_v2",
	cuMemFree:                     "cuMemFree_v2",
	cuMemHostAlloc:                "cuMemHostAlloc",
	cuMemFreeHost:                 "cuMemFreeHost",
	cuMemcpyAsync:                 "cuMemcpyAsync",
	cuMemcpyHtoDAsync:             "cuMemcpyHtoDAsync_v2",
	cuMemcpyDtoHAsync:             "cuMemcpyDtoHAsync_v2",
	cuMemcpyPeerAsync:             "cuMemcpyPeerAsync",
	cuMemsetD32Async:              "cuMemsetD32Async",
	cuStreamCreateWithPriority:    "cuStreamCreateWithPriority",
	cuStreamDestroy:               "cuStreamDestroy_v2",
	cuStreamSynchronize:           "cuStreamSynchronize",
	cuStreamQuery:                 "cuStreamQuery",
	cuStreamBeginCapture:          "cuStreamBeginCapture_v2",
	cuStreamEndCapture:            "cuStreamEndCapture",
	cuStreamWaitEvent:             "cuStreamWaitEvent",
	cuEventCreate:                 "cuEventCreate",
	cuEventDestroy:                "cuEventDestroy_v2",
	cuEventRecord:                 "cuEventRecord",
	cuEventSynchronize:            "cuEventSynchronize",
	cuEventElapsedTime:            "cuEventElapsedTime",
	cuLaunchKernel:                "cuLaunchKernel",
	cuGraphCreate:                 "cuGraphCreate",
	cuGraphDestroy:                "cuGraphDestroy",
	cuGraphAddKernelNode:          "cuGraphAddKernelNode_v2",
	cuGraphKernelNodeSetAttribute: "cuGraphKernelNodeSetAttribute",
	cuGraphAddMemcpyNode:          "cuGraphAddMemcpyNode",
	cuGraphAddMemsetNode:          "cuGraphAddMemsetNode",
	cuGraphInstantiateWithFlags:   "cuGraphInstantiateWithFlags",
	cuGraphLaunch:                 "cuGraphLaunch",
	cuGraphExecDestroy:            "cuGraphExecDestroy",
	cuGraphAddDependencies:        "cuGraphAddDependencies_v2",
}
