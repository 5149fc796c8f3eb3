#version 450

layout(local_size_x = 64) in;
layout(push_constant) uniform Arguments { uint n; float a; };
layout(binding = 0) buffer Values { float values[]; };  // x, then y

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) values[n + i] += a * values[i];
}
