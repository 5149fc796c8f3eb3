#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "../saxpy.h"
#include "saxpy.cl.h"  // generated: the text of saxpy.cl, as `saxpy_cl`

const char* saxpy_opencl(int n, float a, const float* x, float* y) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, nullptr) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr))
        return "no OpenCL device is available";

    // A call on an object that could not be made fails too, so one check at the end is enough.
    const char* text = saxpy_cl;
    const size_t count = n, bytes = n * sizeof(float);
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
    cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
    clBuildProgram(program, 1, &device, "", nullptr, nullptr);
    cl_kernel kernel = clCreateKernel(program, "saxpy_kernel", nullptr);
    cl_mem xs = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, const_cast<float*>(x), nullptr);
    cl_mem ys = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, y, nullptr);
    const bool failed = clSetKernelArg(kernel, 0, sizeof a, &a) || clSetKernelArg(kernel, 1, sizeof xs, &xs) ||
                        clSetKernelArg(kernel, 2, sizeof ys, &ys) ||
                        clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &count, nullptr, 0, nullptr, nullptr) ||
                        clEnqueueReadBuffer(queue, ys, CL_TRUE, 0, bytes, y, 0, nullptr, nullptr);
    clReleaseMemObject(xs);
    clReleaseMemObject(ys);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return failed ? "the OpenCL kernel could not be run" : nullptr;
}
