/* The version, and statuses and errors in words. */
#include "base/error.h"
#include "base/text/quote.h"

const char *convoy_version(void) {
    return TEXT_OF(CONVOY_VERSION_MAJOR) "." TEXT_OF(CONVOY_VERSION_MINOR) "." TEXT_OF(CONVOY_VERSION_PATCH);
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
