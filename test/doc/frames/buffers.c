/* For doc/groups.md: the whole batch can be read afterwards. The CPU is the group's only device. */
#include <convoy_group.h>

#include "frame.h"

static void load_images(float *images, int64_t first, int64_t count, void *stream) {
    (void)stream;
    for (int64_t i = 0; i < count; i++) images[i] = (float)(first + i);
}

int main(void) {
    enum { devices = 1, batch = 3, image_bytes = sizeof(float) };
    void *const streams[devices] = {NULL};
    convoy_context *context = cpu_context();
    convoy_group *group = NULL;
    convoy_buffer *x = NULL;
    EXPECT_OK(convoy_group_create(&context, devices, NULL, &group));
    EXPECT_OK(convoy_buffer_create(group, "x", batch * image_bytes, &x));
    int64_t first = 0, count = 0;
    void *memory = NULL;

#include BLOCK

    const void *images = NULL;
    EXPECT_OK(convoy_buffer_read(x, CONVOY_HOST, 0, batch * image_bytes, 1, &images));
    EXPECT(((const float *)images)[batch - 1] == batch - 1);

    convoy_buffer_destroy(x);
    convoy_group_destroy(group);
    convoy_context_destroy(context);
    return 0;
}
