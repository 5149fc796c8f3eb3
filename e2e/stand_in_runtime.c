// Stands in for the runtimes of CUDA and HIP, through the linker's --wrap. It runs no kernel. It keeps what is
// registered, fails as the real ones do for what is not, and appends a line for each call to $RECORD/calls.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_SYMBOL = 13, MISSING_CONFIGURATION = 52, INVALID_FUNCTION = 98 };
typedef struct { int magic, version; const char* data; } Wrapper;
typedef struct { const void* host; const char* name; const Wrapper* image; } Entry;

static Entry entries[4096];
static int count, configurations, last_error;

static FILE* record(const char* name, const char* mode) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("RECORD"), name);
    return fopen(path, mode);
}

static void note(const char* call, const char* name, const Wrapper* image) {
    Dl_info owner = {.dli_fname = "-"};
    if (image) dladdr(image, &owner);
    FILE* calls = record("calls", "a");
    fprintf(calls, "%s\t%s\t%p\t%s\n", call, name, (void*)image, owner.dli_fname);
    fclose(calls);
}

static uint64_t number_at(const char* place) {
    uint64_t number;
    memcpy(&number, place, sizeof number);
    return number;
}

static size_t size_of(const char* data) {
    if (memcmp(data, "__CLANG_OFFLOAD_BUNDLE__", 24)) return 16 + number_at(data + 8);
    size_t size = 0;
    const char* entry = data + 32;
    for (uint64_t left = number_at(data + 24); left--; entry += 24 + number_at(entry + 16))
        if (size < number_at(entry) + number_at(entry + 8)) size = number_at(entry) + number_at(entry + 8);
    return size;
}

// Where the loader has bound two copies to one symbol, the first to be registered counts.
static const Entry* find(const void* host) {
    for (int index = 0; index < count; ++index)
        if (entries[index].host == host) return &entries[index];
    return NULL;
}

static void add(const char* call, const Wrapper* image, const void* host, const char* name) {
    note(call, name, image);
    entries[count++] = (Entry){host, name, image};
}

static int use(const char* call, const void* host, int error) {
    const Entry* entry = find(host);
    note(entry ? call : "unregistered", entry ? entry->name : call, entry ? entry->image : NULL);
    return entry ? 0 : (last_error = error);
}

#define BOTH(result, name, parameters, ...) \
    result __wrap_cuda##name parameters __VA_ARGS__ result __wrap_hip##name parameters __VA_ARGS__
#define INTERNAL(result, name, parameters, ...) \
    result __wrap___cuda##name parameters __VA_ARGS__ result __wrap___hip##name parameters __VA_ARGS__

INTERNAL(const Wrapper*, RegisterFatBinary, (const Wrapper* image), {
    char name[32];
    sprintf(name, "%p", (void*)image);
    FILE* copy = record(name, "w");
    fwrite(image->data, 1, size_of(image->data), copy);
    fclose(copy);
    return image;
})
INTERNAL(void, RegisterFatBinaryEnd, (void), {})
INTERNAL(void, UnregisterFatBinary, (void), {})
INTERNAL(void, RegisterFunction, (const Wrapper* image, const void* host, char* unused, const char* name), {
    add("kernel", image, host, name);
})
INTERNAL(void, RegisterVar, (const Wrapper* image, const void* host, char* unused, const char* name), {
    add("variable", image, host, name);
})
INTERNAL(int, PushCallConfiguration, (void), { return ++configurations, 0; })
INTERNAL(int, PopCallConfiguration, (void), {
    if (configurations) return --configurations, 0;
    note("unconfigured", "-", NULL);
    return last_error = MISSING_CONFIGURATION;
})
INTERNAL(int, GetKernel, (const void** handle, const void* host), { return *handle = host, 0; })
INTERNAL(int, LaunchKernel, (const void* host), { return use("launch", host, INVALID_FUNCTION); })
BOTH(int, LaunchKernel, (const void* host), { return use("launch", host, INVALID_FUNCTION); })
BOTH(int, MemcpyToSymbol, (const void* host), { return use("set", host, INVALID_SYMBOL); })
BOTH(int, MallocManaged, (void** memory, size_t size), { return !(*memory = calloc(1, size)); })
BOTH(int, DeviceSynchronize, (void), { return 0; })
BOTH(int, GetLastError, (void), {
    int error = last_error;
    return last_error = 0, error;
})
