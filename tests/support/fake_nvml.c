/* Stands in for libnvidia-ml.so.1 under the real pynvml: two GPUs and a MIG slice of the first.
 *
 * FAKE_NVML_PROCESSES names a file with a "DEVICE PID BYTES" line for each process.
 * FAKE_NVML_DENY makes the process list fail as it does without permission. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NO_PERMISSION = 4, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };
enum { GPUS = 2, DEVICES = 3, MOST_PROCESSES = 16 };
static const unsigned long long IDLE_BYTES = 100ULL << 20;

typedef struct { const char *uuid, *name; } Device;
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned pid; unsigned long long bytes; unsigned gpu_instance, compute_instance; } Process;

static Device devices[DEVICES] = {
    {"GPU-aaaa-0000", "Fake L4"}, {"GPU-bbbb-1111", "Fake H100"}, {"MIG-cccc-2222", "Fake L4 MIG 1g"}};

static unsigned read_processes(Device *device, Process *found) {
    const char *path = getenv("FAKE_NVML_PROCESSES");
    FILE *file = path ? fopen(path, "r") : NULL;
    unsigned count = 0;
    int index;
    Process process = {0};
    if (!file) return 0;
    while (count < MOST_PROCESSES && fscanf(file, "%d %u %llu", &index, &process.pid, &process.bytes) == 3)
        if (&devices[index] == device) found[count++] = process;
    fclose(file);
    return count;
}

static int copy(char *to, const char *from, unsigned size) { snprintf(to, size, "%s", from); return SUCCESS; }

int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlInit_v2(void) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
const char *nvmlErrorString(int code) { return "fake error"; }
int nvmlSystemGetDriverVersion(char *to, unsigned size) { return copy(to, "999.1", size); }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = GPUS; return SUCCESS; }
int nvmlDeviceGetUUID(Device *device, char *to, unsigned size) { return copy(to, device->uuid, size); }
int nvmlDeviceGetName(Device *device, char *to, unsigned size) { return copy(to, device->name, size); }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device **device) {
    if (index >= GPUS) return INVALID_ARGUMENT;
    *device = &devices[index];
    return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Device **device) {
    for (int index = 0; index < DEVICES; index++)
        if (!strcmp(uuid, devices[index].uuid)) { *device = &devices[index]; return SUCCESS; }
    return NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(Device *device, Memory *memory) {
    Process found[MOST_PROCESSES];
    memory->total = 24ULL << 30;
    memory->used = IDLE_BYTES;
    for (unsigned left = read_processes(device, found); left--;) memory->used += found[left].bytes;
    memory->free = memory->total - memory->used;
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Device *device, unsigned *count, Process *to) {
    Process found[MOST_PROCESSES];
    unsigned room = *count;
    if (getenv("FAKE_NVML_DENY")) return NO_PERMISSION;
    *count = read_processes(device, found);
    if (*count > room) return INSUFFICIENT_SIZE;
    if (*count) memcpy(to, found, *count * sizeof *found);
    return SUCCESS;
}
