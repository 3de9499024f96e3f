/* Runs a model of one input and one output in ONNX Runtime, on Convoy's provider, and prints the result's sum.
 * The arguments are the path of libconvoy_onnxruntime.so, and a model whose input has a fixed shape. */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PROVIDER "ConvoyExecutionProvider"

static const OrtApi *ort;

static void check(OrtStatus *status) {
    if (!status) return;
    fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    exit(1);
}

/* This is all that a program has to add. */
static void enable_convoy(OrtEnv *env, OrtSessionOptions *options, const char *library) {
    const OrtEpDevice *const *devices = NULL;
    size_t count = 0;
    check(ort->RegisterExecutionProviderLibrary(env, PROVIDER, library));
    check(ort->GetEpDevices(env, &devices, &count));
    const char *const names[] = {"find_mode"}, *const values[] = {"fast_hybrid"};
    for (size_t i = 0; i < count; i++)
        if (strcmp(ort->EpDevice_EpName(devices[i]), PROVIDER) == 0)
            check(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1, names, values, 1));
}

static float *elements_of(OrtValue *value, size_t *count) {
    float *elements = NULL;
    check(ort->GetTensorSizeInBytes(value, count));
    check(ort->GetTensorMutableData(value, (void **)&elements));
    *count /= sizeof *elements;
    return elements;
}

static OrtValue *input_of_ones(const OrtSession *session, OrtAllocator *allocator) {
    OrtTypeInfo *type = NULL;
    const OrtTensorTypeAndShapeInfo *tensor = NULL;
    int64_t shape[8];
    size_t rank = 0, count = 0;
    OrtValue *value = NULL;
    check(ort->SessionGetInputTypeInfo(session, 0, &type));
    check(ort->CastTypeInfoToTensorInfo(type, &tensor));
    check(ort->GetDimensionsCount(tensor, &rank));
    if (rank > sizeof shape / sizeof *shape) check(ort->CreateStatus(ORT_FAIL, "the input has too many axes"));
    check(ort->GetDimensions(tensor, shape, rank));
    check(ort->CreateTensorAsOrtValue(allocator, shape, rank, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &value));
    ort->ReleaseTypeInfo(type);
    for (float *elements = elements_of(value, &count); count > 0;) elements[--count] = 1;
    return value;
}

static double run(OrtSession *session) {
    OrtAllocator *allocator = NULL;
    char *input = NULL, *output = NULL;
    check(ort->GetAllocatorWithDefaultOptions(&allocator));
    check(ort->SessionGetInputName(session, 0, allocator, &input));
    check(ort->SessionGetOutputName(session, 0, allocator, &output));
    OrtValue *x = input_of_ones(session, allocator), *y = NULL;
    check(ort->Run(session, NULL, (const char *[]){input}, (const OrtValue *[]){x}, 1, (const char *[]){output}, 1, &y));
    size_t count = 0;
    double sum = 0;
    for (const float *elements = elements_of(y, &count); count > 0;) sum += elements[--count];
    ort->ReleaseValue(x);
    ort->ReleaseValue(y);
    allocator->Free(allocator, input);
    allocator->Free(allocator, output);
    return sum;
}

int main(int count, char **arguments) {
    if (count != 3) {
        fprintf(stderr, "usage: %s LIBRARY MODEL\n", arguments[0]);
        return 2;
    }
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    OrtEnv *env = NULL;
    OrtSessionOptions *options = NULL;
    OrtSession *session = NULL;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
    check(ort->CreateSessionOptions(&options));
    enable_convoy(env, options, arguments[1]);
    check(ort->CreateSession(env, arguments[2], options, &session));
    printf("%g\n", run(session));
    ort->ReleaseSession(session);
    ort->ReleaseSessionOptions(options);
    check(ort->UnregisterExecutionProviderLibrary(env, PROVIDER));
    ort->ReleaseEnv(env);
    return 0;
}
