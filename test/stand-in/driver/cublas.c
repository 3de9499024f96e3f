/* The stand-in for cuBLAS. It is part of that for the driver, whose streams and memory it needs, and
 * libcublas is a link to that. */
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/element.h"
#include "test/stand-in/driver/machine.h"

enum {
    NOT_INITIALISED = 1,
    ALLOCATION_FAILED = 3,
    INVALID_VALUE = 7,
    EXECUTION_FAILED = 13,
    NOT_SUPPORTED = 15
};

enum { LEAST_WORKSPACE = 16 << 10, OVERWRITTEN_WORKSPACE = 1 << 20 };

#define LABEL "cublas"

struct handle {
    int device, math_mode;
    void *stream;
    bool has_workspace;
    void *workspace;
    size_t workspace_size;
};

/* Stored by columns. */
struct operand {
    const void *address;
    enum convoy_dtype type;
    int64_t rows, columns, leading, batch_step;
    bool transposed;
};

struct product {
    struct operand a, b, c;
    int count;
    double alpha, beta;
    void *workspace;
    size_t workspace_size;
};

static const char *error_name(int error) {
    switch (error) {
    case NOT_INITIALISED: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case ALLOCATION_FAILED: return "CUBLAS_STATUS_ALLOC_FAILED";
    case INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
    case NOT_SUPPORTED: return "CUBLAS_STATUS_NOT_SUPPORTED";
    default: return "CUBLAS_STATUS_EXECUTION_FAILED";
    }
}

/* The real one allocates here. */
static int create(void **result) {
    if (call_begin(NEEDS_DEVICE) || check_capture_allows() || fault_is_planted("load", LABEL))
        return call_end(NOT_INITIALISED);
    struct handle *handle = *result = calloc(1, sizeof *handle);
    if (!handle) return call_end(ALLOCATION_FAILED);
    handle->device = thread_device();
    counters.allocations++;
    return call_end(0);
}

static int destroy(void *handle) {
    free(handle);
    return 0;
}

static int set_stream(void *data, void *stream) {
    struct handle *handle = data;
    handle->stream = stream;
    handle->has_workspace = false;
    return 0;
}

static int set_workspace(void *data, void *workspace, size_t bytes) {
    struct handle *handle = data;
    if ((uintptr_t)workspace % 256 != 0) return INVALID_VALUE;
    handle->has_workspace = true;
    handle->workspace = workspace;
    handle->workspace_size = bytes;
    return 0;
}

static int set_math_mode(void *handle, int mode) {
    ((struct handle *)handle)->math_mode = mode;
    return 0;
}

/* ---- Multiplying ---- */

static void *storage_of_matrix(int device, const struct operand *operand, int index) {
    const int64_t span = (operand->columns - 1) * operand->leading + operand->rows;
    return storage_of(device, element_at(operand->type, operand->address, index * operand->batch_step),
                      (size_t)span * dtype_size(operand->type));
}

/* Gives `lines` runs of doubles, each along the sum. The caller frees them. */
static double *read_lines(const struct operand *operand, const void *storage, bool along_columns) {
    const int64_t lines = along_columns ? operand->columns : operand->rows;
    const int64_t length = along_columns ? operand->rows : operand->columns;
    double *values = calloc((size_t)(lines * length), sizeof *values);
    for (int64_t line = 0; values && line < lines; line++)
        for (int64_t i = 0; i < length; i++) {
            const int64_t offset = along_columns ? line * operand->leading + i : i * operand->leading + line;
            values[line * length + i] = element_load(operand->type, storage, offset);
        }
    return values;
}

/* One running sum in the type of the sums, since the real one promises nothing better. */
static double dot(enum convoy_dtype input, const double *a, const double *b, int64_t terms) {
    double sum = 0;
    for (int64_t k = 0; k < terms; k++) {
        sum += a[k] * b[k];
        if (input != CONVOY_F64) sum = (float)sum;
    }
    return sum;
}

static int multiply_one(const struct product *product, const void *a, const void *b, void *c) {
    const int64_t terms = product->a.transposed ? product->a.rows : product->a.columns;
    double *rows = read_lines(&product->a, a, product->a.transposed);
    double *columns = read_lines(&product->b, b, !product->b.transposed);
    const int error = rows && columns ? 0 : DRIVER_OUT_OF_MEMORY;
    for (int64_t j = 0; !error && j < product->c.columns; j++)
        for (int64_t i = 0; i < product->c.rows; i++) {
            const double sum = dot(product->a.type, rows + i * terms, columns + j * terms, terms);
            const int64_t offset = j * product->c.leading + i;
            const double old =
                product->beta != 0 ? product->beta * element_load(product->c.type, c, offset) : 0;
            element_store(product->c.type, c, offset, product->alpha * sum + old);
        }
    free(rows);
    free(columns);
    return error;
}

/* The workspace is overwritten first, so that nothing else can be kept in it unnoticed. */
static int run_product(int device, const void *data) {
    const struct product *product = data;
    if (fault_is_planted("crash", LABEL)) return ERROR_ILLEGAL_ADDRESS;
    if (fault_is_planted("wrong", LABEL)) return 0;
    void *workspace = storage_of(device, product->workspace, product->workspace_size);
    if (!workspace) return refuse(ERROR_ILLEGAL_ADDRESS, "cuBLAS's workspace is out of reach");
    memset(workspace, 0xFF, (size_t)min64((int64_t)product->workspace_size, OVERWRITTEN_WORKSPACE));
    int error = 0;
    for (int i = 0; i < product->count && !error; i++) {
        const void *a = storage_of_matrix(device, &product->a, i),
                   *b = storage_of_matrix(device, &product->b, i);
        void *c = storage_of_matrix(device, &product->c, i);
        error = a && b && c ? multiply_one(product, a, b, c)
                            : refuse(ERROR_ILLEGAL_ADDRESS, "a matrix of cuBLAS's is out of reach");
    }
    return error;
}

static enum convoy_dtype type_of(int code) {
    if (code == CUDA_R_16F) return CONVOY_F16;
    if (code == CUDA_R_16BF) return CONVOY_BF16;
    return code == CUDA_R_64F ? CONVOY_F64 : CONVOY_F32;
}

static struct operand operand_of(const void *address, int type, int form, int rows, int columns, int leading,
                                 long long batch_step) {
    const bool transposed = form == CUBLAS_OP_T;
    return (struct operand){
        address,    type_of(type), transposed ? columns : rows, transposed ? rows : columns, leading,
        batch_step, transposed};
}

static bool is_valid(const struct operand *operand) {
    return operand->rows > 0 && operand->columns > 0 && operand->leading >= operand->rows &&
           (uintptr_t)operand->address % dtype_size(operand->type) == 0;
}

static int check_product(const struct handle *handle, const struct product *product, int sum_type) {
    const enum convoy_dtype input = product->a.type, result = product->c.type;
    if (handle->device != thread_device())
        return refuse(EXECUTION_FAILED, "a cuBLAS handle is used on another device than its own");
    if (!handle->has_workspace) return refuse(NOT_SUPPORTED, "cuBLAS would use a workspace of its own");
    if (handle->workspace_size < LEAST_WORKSPACE) return refuse(ALLOCATION_FAILED, "cuBLAS lacks workspace");
    if (handle->math_mode != CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)
        return refuse(NOT_SUPPORTED, "cuBLAS would be free to add in a half type");
    if (!is_valid(&product->a) || !is_valid(&product->b) || !is_valid(&product->c) || product->count < 1)
        return refuse(INVALID_VALUE, "a matrix of cuBLAS's has a bad shape or alignment");
    const bool widens = dtype_size(input) == 2 && result == CONVOY_F32;
    if (dtype_size(input) > 2 && sum_type == CUBLAS_COMPUTE_32F)
        return refuse(NOT_SUPPORTED, "cuBLAS would be free to emulate the inputs' type in a narrower one");
    const bool sum_suits = (input == CONVOY_F64) == (sum_type == CUBLAS_COMPUTE_64F_PEDANTIC);
    if (input != product->b.type || (input != result && !widens) || !sum_suits)
        return refuse(NOT_SUPPORTED, "cuBLAS has no such mix of types");
    return fault_is_planted("launch", LABEL) ? EXECUTION_FAILED : 0;
}

static int multiply(void *data, int a_form, int b_form, int m, int n, int k, const void *alpha, const void *a,
                    int a_type, int lda, long long a_step, const void *b, int b_type, int ldb,
                    long long b_step, const void *beta, void *c, int c_type, int ldc, long long c_step,
                    int count, int sum_type, int algorithm) {
    const struct handle *handle = data;
    const enum convoy_dtype scalar = sum_type == CUBLAS_COMPUTE_64F_PEDANTIC ? CONVOY_F64 : CONVOY_F32;
    const struct product product = {operand_of(a, a_type, a_form, m, k, lda, a_step),
                                    operand_of(b, b_type, b_form, k, n, ldb, b_step),
                                    operand_of(c, c_type, CUBLAS_OP_N, m, n, ldc, c_step),
                                    count,
                                    element_load(scalar, alpha, 0),
                                    element_load(scalar, beta, 0),
                                    handle->workspace,
                                    handle->workspace_size};
    if (call_begin(NEEDS_DEVICE)) return call_end(EXECUTION_FAILED);
    const int error =
        algorithm == CUBLAS_GEMM_DEFAULT ? check_product(handle, &product, sum_type) : NOT_SUPPORTED;
    if (error) return call_end(error);
    counters.launches++;
    counters.cublas_workspace = (int64_t)handle->workspace_size;
    const struct task task = {run_product, &product, sizeof product, scripted_milliseconds(LABEL)};
    return call_end(stream_submit(handle->stream, task) ? EXECUTION_FAILED : 0);
}

#define EXPORT(member, symbol, ...) EXPORT_AS(cublas_functions, member, symbol)
CUBLAS_FUNCTIONS(EXPORT)
