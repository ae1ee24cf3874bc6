#include "node/admin/common/random_hex.h"

#include <stdlib.h>
#include <unistd.h>

void random_hex(struct buffer *text, size_t digit_count)
{
    unsigned char bytes[256]; /* the most that one call gives */
    for (size_t i = 0; i < digit_count; i++) {
        if (i % sizeof bytes == 0 && getentropy(bytes, sizeof bytes) != 0)
            abort();
        buffer_printf(text, "%x", bytes[i % sizeof bytes] % 16U);
    }
}
