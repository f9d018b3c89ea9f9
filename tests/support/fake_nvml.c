/* Stands in for libnvidia-ml.so.1 under the real pynvml: two GPUs and a MIG slice of the first.
 *
 * FAKE_NVML_PROCESSES names a file with a "DEVICE PID BYTES" line for each process.
 * FAKE_NVML_WORK names a file with a "DEVICE PID PERCENT" line for each process that works.
 * FAKE_NVML_DENY makes both lists fail as they do without permission.
 * FAKE_NVML_LOCKS names a folder in which the files "0" and "2" hold the locked graphics and memory
 * clocks. Unlocked clocks wander. FAKE_NVML_NO_ROOT refuses to lock memory clocks.
 * FAKE_NVML_HOPPER has no lock for them at all. No graphics clock goes above 3000 MHz.
 * FAKE_NVML_BARRED lists the digits of the GPUs that give no permission.
 * FAKE_NVML_TWINS makes both GPUs one model.
 * FAKE_NVML_INIT is the error with which the library starts.
 * FAKE_NVML_COUNTER gives the watts of an energy counter, which moves every 100 ms.
 * FAKE_NVML_THROTTLE adds bits to the throttle reasons.
 * Power is sampled every 20 ms, and climbs from 100 W to 200 W and back within each Unix second. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };
enum { GPUS = 2, DEVICES = 3, MOST_PROCESSES = 16 };
static const unsigned long long IDLE_BYTES = 100ULL << 20;

typedef struct { const char *uuid, *name; } Device;
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned pid; unsigned long long bytes; unsigned gpu_instance, compute_instance; } Process;

static Device devices[DEVICES] = {
    {"GPU-aaaa-0000", "Fake L4"}, {"GPU-bbbb-1111", "Fake H100"}, {"MIG-cccc-2222", "Fake L4 MIG 1g"}};

static unsigned read_processes(const char *variable, Device *device, Process *found) {
    const char *path = getenv(variable);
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

int nvmlInit_v2(void) { return getenv("FAKE_NVML_INIT") ? atoi(getenv("FAKE_NVML_INIT")) : SUCCESS; }
int nvmlInitWithFlags(unsigned flags) { return nvmlInit_v2(); }
int nvmlShutdown(void) { return SUCCESS; }
const char *nvmlErrorString(int code) { return "fake error"; }
int nvmlSystemGetDriverVersion(char *to, unsigned size) { return copy(to, "999.1", size); }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = GPUS; return SUCCESS; }
int nvmlDeviceGetUUID(Device *device, char *to, unsigned size) { return copy(to, device->uuid, size); }
int nvmlDeviceGetName(Device *device, char *to, unsigned size) {
    return copy(to, (getenv("FAKE_NVML_TWINS") ? devices : device)->name, size);
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device **device) {
    const char *barred = getenv("FAKE_NVML_BARRED");
    if (index >= GPUS) return INVALID_ARGUMENT;
    if (barred && strchr(barred, '0' + index)) return NO_PERMISSION;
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
    for (unsigned left = read_processes("FAKE_NVML_PROCESSES", device, found); left--;) memory->used += found[left].bytes;
    memory->free = memory->total - memory->used;
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Device *device, unsigned *count, Process *to) {
    Process found[MOST_PROCESSES];
    unsigned room = *count;
    if (getenv("FAKE_NVML_DENY")) return NO_PERMISSION;
    *count = read_processes("FAKE_NVML_PROCESSES", device, found);
    if (*count > room) return INSUFFICIENT_SIZE;
    if (*count) memcpy(to, found, *count * sizeof *found);
    return SUCCESS;
}

enum { GRAPHICS = 0, MEMORY = 2, PERIOD_US = 20000, BUFFERED_SAMPLES = 120 };
typedef struct { unsigned long long time_us; union { double real; unsigned whole; } value; } Sample;

static unsigned long long now_us(void) {
    struct timeval now;
    gettimeofday(&now, NULL);
    return now.tv_sec * 1000000ULL + now.tv_usec;
}

int nvmlDeviceGetSamples(Device *device, int kind, unsigned long long after_us, int *type, unsigned *count, Sample *to) {
    unsigned long long last_us = now_us() / PERIOD_US * PERIOD_US;
    *type = 1;
    *count = to ? 0 : BUFFERED_SAMPLES;
    for (int back = BUFFERED_SAMPLES; to && back--;) {
        unsigned long long time_us = last_us - back * PERIOD_US;
        if (time_us <= after_us) continue;
        to[*count].time_us = time_us;
        to[(*count)++].value.whole = 200000 - llabs((long long)(time_us % 1000000) - 500000) / 5;
    }
    return *count ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetTotalEnergyConsumption(Device *device, unsigned long long *millijoules) {
    const char *watts = getenv("FAKE_NVML_COUNTER");
    if (!watts) return NOT_SUPPORTED;
    *millijoules = now_us() / 100000 * 100 * atoi(watts);
    return SUCCESS;
}

typedef struct { unsigned pid; unsigned long long time_us; unsigned sm, memory, encoder, decoder; } Work;

int nvmlDeviceGetProcessUtilization(Device *device, Work *to, unsigned *count, unsigned long long after_us) {
    Process found[MOST_PROCESSES];
    if (getenv("FAKE_NVML_DENY")) return NO_PERMISSION;
    *count = to ? read_processes("FAKE_NVML_WORK", device, found) : MOST_PROCESSES;
    if (!to) return INSUFFICIENT_SIZE;
    for (unsigned index = 0; index < *count; index++)
        to[index] = (Work){found[index].pid, now_us(), found[index].bytes};
    return *count ? SUCCESS : NOT_FOUND;
}

static const char *lock_path(int clock) {
    static char path[4096];
    const char *folder = getenv("FAKE_NVML_LOCKS");
    snprintf(path, sizeof path, "%s/%d", folder ? folder : "/nonexistent", clock);
    return path;
}

static unsigned locked_mhz(int clock) {
    FILE *file = fopen(lock_path(clock), "r");
    unsigned mhz = 0;
    if (file && fscanf(file, "%u", &mhz) != 1) mhz = 0;
    if (file) fclose(file);
    return mhz;
}

static int lock(int clock, unsigned mhz) {
    FILE *file = fopen(lock_path(clock), "w");
    if (!file) return NO_PERMISSION;
    fprintf(file, "%u", mhz);
    fclose(file);
    return SUCCESS;
}

int nvmlDeviceSetGpuLockedClocks(Device *device, unsigned low, unsigned high) {
    return high > 3000 ? INVALID_ARGUMENT : lock(GRAPHICS, high);
}

int nvmlDeviceResetGpuLockedClocks(Device *device) { remove(lock_path(GRAPHICS)); return SUCCESS; }
int nvmlDeviceGetTemperature(Device *device, int sensor, unsigned *celsius) { *celsius = 61; return SUCCESS; }

int nvmlDeviceResetMemoryLockedClocks(Device *device) {
    if (getenv("FAKE_NVML_HOPPER")) return NOT_SUPPORTED;
    remove(lock_path(MEMORY));
    return SUCCESS;
}

int nvmlDeviceSetMemoryLockedClocks(Device *device, unsigned low, unsigned high) {
    if (getenv("FAKE_NVML_HOPPER")) return NOT_SUPPORTED;
    return getenv("FAKE_NVML_NO_ROOT") ? NO_PERMISSION : lock(MEMORY, high);
}

int nvmlDeviceGetClockInfo(Device *device, int clock, unsigned *mhz) {
    *mhz = locked_mhz(clock);
    if (!*mhz) *mhz = clock == MEMORY ? 6000 : 1000 + now_us() / 1000 % 700;
    return SUCCESS;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(Device *device, unsigned long long *reasons) {
    const char *extra = getenv("FAKE_NVML_THROTTLE");
    *reasons = !locked_mhz(GRAPHICS) | (extra ? atoi(extra) : 0);  /* bit 1: idle */
    return SUCCESS;
}
