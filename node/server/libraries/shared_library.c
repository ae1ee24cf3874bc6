#include "node/server/libraries/shared_library.h"

#include <dlfcn.h>

bool shared_library_load(const char *file, const struct library_function *functions, size_t count,
                         struct buffer *error)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    bool is_whole = library != NULL;
    for (size_t i = 0; is_whole && i < count; i++) {
        void *address = dlsym(library, functions[i].name);
        memcpy(functions[i].pointer, (const void *)&address, sizeof address);
        is_whole = address != NULL;
    }
    if (!is_whole)
        buffer_printf(error, "cannot load %s: %s", file, dlerror());
    return is_whole;
}
