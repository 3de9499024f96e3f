/* A stand-in driver's devices, and the way into and out of every call. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "test/stand-in/driver/machine.h"

/* Each has the limits of a real card, with attributes in the order of enum attribute. */
static const struct model models[] = {
#ifdef STAND_IN_HIP
    {"gfx906", {60, 64, 2560, 65536, 65536, 1725000, 1000000, 4096}},
    {"gfx908", {120, 64, 2560, 65536, 65536, 1502000, 1200000, 4096}},
    {"gfx90a", {104, 64, 2048, 65536, 65536, 1700000, 1600000, 4096}},
    {"gfx942", {304, 64, 2048, 65536, 65536, 2100000, 1300000, 8192}},
    {"gfx950", {256, 64, 2048, 163840, 163840, 2400000, 2000000, 8192}},
    {"gfx1030", {40, 32, 2048, 65536, 65536, 2250000, 1000000, 256}},
    {"gfx1100", {48, 32, 2048, 65536, 65536, 2500000, 1249000, 384}},
    {"gfx1201", {32, 32, 2048, 65536, 65536, 2400000, 1258000, 256}},
#else
    {"sm_70", {80, 32, 2048, 98304, 98304, 1530000, 877000, 4096}},
    {"sm_75", {40, 32, 1024, 65536, 65536, 1590000, 5001000, 256}},
    {"sm_80", {108, 32, 2048, 166912, 167936, 1410000, 1215000, 5120}},
    {"sm_86", {82, 32, 1536, 101376, 102400, 1695000, 9751000, 384}},
    {"sm_90", {132, 32, 2048, 232448, 233472, 1980000, 2619000, 5120}},
    {"sm_120", {170, 32, 1536, 101376, 102400, 2407000, 14001000, 512}},
#endif
};

#define ATTRIBUTE_CODE(name, cuda_value, cuda, hip_value, hip) [name] = FOR_VENDOR(cuda_value, hip_value),
#define ERROR_ROW(name, value, cuda, hip) {name, FOR_VENDOR(#cuda, #hip)},

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool initialised;
static bool (*call_fails)(void);
static _Thread_local int last_error, late_error;

struct stand_in_counters counters;
struct device_state devices[MOST_DEVICES];

/* ---- Calls ---- */

static int enter(enum need need) {
    (void)pthread_mutex_lock(&lock);
    if (!initialised) return ERROR_NOT_INITIALISED;
    if (need == NEEDS_DRIVER) return 0;
    if (thread_device() < 0) return refuse(ERROR_INVALID_CONTEXT, "no device is current");
    return devices[thread_device()].fault;
}

static int planted_error(void) { return call_fails && call_fails() ? ERROR_INVALID_VALUE : 0; }

int call_begin(enum need need) {
    const int error = enter(need);
    return error ? error : planted_error();
}

int call_begin_final(enum need need) {
    const int error = enter(need);
    late_error = planted_error();
    return error;
}

int call_end(int result) {
    if (!result) result = late_error;
    late_error = 0;
    (void)pthread_mutex_unlock(&lock);
    if (result) last_error = result;
    return result;
}

bool call_nap(int *naps) {
    enum { NAP_MICROSECONDS = 200, MOST_NAPS = 200000 };
    if (++*naps > MOST_NAPS) return refuse(false, "this call would wait for ever");
    (void)pthread_mutex_unlock(&lock);
    (void)usleep(NAP_MICROSECONDS);
    (void)pthread_mutex_lock(&lock);
    return true;
}

int take_last_error(void) {
    const int error = last_error;
    last_error = 0;
    return error;
}

const char *name_of_error(int error) {
    static const struct {
        int error;
        const char *name;
    } rows[] = {EXTRA_ERRORS(ERROR_ROW) DRIVER_ERRORS(ERROR_ROW)};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].error == error) return rows[i].name;
    return NULL;
}

int refuse(int error, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it loses va_start in a file that is built twice */
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "stand-in driver: %s\n", text);
    return error;
}

/* ---- Devices ---- */

const struct model *model_of(int device) {
    char item[ITEM_CAPACITY];
    if (device < 0 || device >= MOST_DEVICES ||
        !setting_item(FOR_VENDOR("CONVOY_STAND_IN_CUDA", "CONVOY_STAND_IN_HIP"),
                      FOR_VENDOR("sm_90,sm_90", "gfx942,gfx942"), device, item))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(models); i++)
        if (strcmp(models[i].architecture, item) == 0) return &models[i];
    return NULL;
}

static int initialise(unsigned flags) {
    const bool is_first = enter(NEEDS_DRIVER) != 0;
    if (flags != 0) return call_end(ERROR_INVALID_VALUE);
    if (fault_is_planted("start", "")) return call_end(ERROR_NOT_INITIALISED);
    if (!model_of(0)) return call_end(DRIVER_NO_DEVICE);
    if (is_first)
        (void)fprintf(stderr, "stand-in driver: %s is emulated on the CPU, and its times mean nothing\n",
                      FOR_VENDOR("CUDA", "HIP"));
    initialised = true;
    return call_end(0);
}

static int version(int *number) {
    *number = stand_in_version() * FOR_VENDOR(1000, 10000000);
    return 0;
}

static int count_devices(int *count) {
    const int error = call_begin(NEEDS_DRIVER);
    for (*count = 0; !error && model_of(*count);) ++*count;
    return call_end(error);
}

static int begin_on(int device) {
    const int error = call_begin(NEEDS_DRIVER);
    return error || model_of(device) ? error : ERROR_INVALID_DEVICE;
}

static int get_device(int *device, int index) {
    *device = index;
    return call_end(begin_on(index));
}

static int device_name(char *name, int capacity, int device) {
    const int error = begin_on(device);
    if (!error)
        (void)snprintf(name, (size_t)capacity, "Convoy stand-in for %s", model_of(device)->architecture);
    return call_end(error);
}

static int read_attribute(int *value, int code, const struct model *model) {
    static const int codes[ATTRIBUTES] = {DEVICE_ATTRIBUTES(ATTRIBUTE_CODE)};
    for (int i = 0; i < ATTRIBUTES; i++)
        if (codes[i] == code) {
            *value = model->attributes[i];
            return 0;
        }
    const bool is_major = FOR_VENDOR(code == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, false);
    const bool is_minor = FOR_VENDOR(code == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, false);
    if (!is_major && !is_minor) return refuse(ERROR_INVALID_VALUE, "device attribute %d is not known", code);
    const int capability = (int)strtol(model->architecture + strlen("sm_"), NULL, 10);
    *value = is_major ? capability / 10 : capability % 10;
    return 0;
}

static int device_attribute(int *value, int attribute, int device) {
    const int error = begin_on(device);
    return call_end(error ? error : read_attribute(value, attribute, model_of(device)));
}

static int current_device(int *device) {
    const int error = call_begin(NEEDS_DRIVER);
    *device = thread_device();
    return call_end(error || *device >= 0 ? error : ERROR_INVALID_CONTEXT);
}

/* ---- Peers ---- */

/* As in the real drivers, a device is not its own peer. */
static bool can_reach(int reader, int owner) {
    char mask[ITEM_CAPACITY];
    if (reader == owner || !model_of(owner)) return false;
    return !setting_item("CONVOY_STAND_IN_PEERS", NULL, reader, mask) ||
           (strtoul(mask, NULL, 0) >> owner & 1);
}

static int can_access_peer(int *can, int device, int peer) {
    const int error = begin_on(device);
    *can = !error && can_reach(device, peer);
    return call_end(error);
}

int enable_peer_access(int peer, unsigned flags) {
    struct device_state *reader = &devices[thread_device()];
    if (flags != 0) return ERROR_INVALID_VALUE;
    if (!can_reach(thread_device(), peer) || fault_is_planted("peer", "")) return ERROR_PEER_UNSUPPORTED;
    if (reader->peers >> peer & 1) return DRIVER_PEER_ALREADY_ENABLED;
    reader->peers |= 1U << peer;
    return 0;
}

/* ---- For tests ---- */

static struct stand_in_counters read_counters(void) {
    (void)enter(NEEDS_DRIVER);
    const struct stand_in_counters copy = counters;
    (void)call_end(0);
    return copy;
}

static void reset(void) {
    (void)enter(NEEDS_DRIVER);
    memset(devices, 0, sizeof devices);
    call_fails = NULL;
    (void)call_end(0);
}

static void fail_calls(bool (*fails)(void)) {
    (void)enter(NEEDS_DRIVER);
    call_fails = fails;
    (void)call_end(0);
}

extern EXPORTED const struct stand_in_control stand_in_control;
const struct stand_in_control stand_in_control = {read_counters, reset, fail_calls};

EXPORT_DRIVER(initialise, cuInit, hipInit)
EXPORT_DRIVER(version, cuDriverGetVersion, hipRuntimeGetVersion)
EXPORT_DRIVER(count_devices, cuDeviceGetCount, hipGetDeviceCount)
EXPORT_DRIVER(get_device, cuDeviceGet, hipDeviceGet)
EXPORT_DRIVER(device_name, cuDeviceGetName, hipDeviceGetName)
EXPORT_DRIVER(device_attribute, cuDeviceGetAttribute, hipDeviceGetAttribute)
EXPORT_DRIVER(can_access_peer, cuDeviceCanAccessPeer, hipDeviceCanAccessPeer)
EXPORT_EXTRA(current_device, cuCtxGetDevice, hipGetDevice)
