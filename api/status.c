/* The version, and statuses and errors in words. */
#include "base/error.h"

#define QUOTE(token) #token
#define VERSION_TEXT(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *convoy_version(void) {
    return VERSION_TEXT(CONVOY_VERSION_MAJOR, CONVOY_VERSION_MINOR, CONVOY_VERSION_PATCH);
}

const char *convoy_status_name(convoy_status status) {
    switch (status) {
    case CONVOY_OK: return "success";
    case CONVOY_INVALID: return "invalid argument";
    case CONVOY_UNSUPPORTED: return "unsupported";
    case CONVOY_OUT_OF_MEMORY: return "out of memory";
    case CONVOY_DEVICE_FAILURE: return "device failure";
    }
    return "unknown status";
}

const char *convoy_last_error(void) { return error_text(); }
