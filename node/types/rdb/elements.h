/* Converts between the elements of lists and streams and Redis's packed items, without spelling out
 * their numbers. */
#pragma once

#include "node/types/containers/element.h"
#include "proto/rdb/packed.h"

static inline struct element element_of_item(struct packed_item item)
{
    return item.text != NULL ? element_of((struct slice){item.text, (size_t)item.number})
                             : element_of_integer(item.number);
}

/* Returns the byte after the element. */
static inline const char *listpack_add_element(struct buffer *listpack, const char *element)
{
    size_t size = element_size(element);
    size_t edge = element_edge(element);
    if ((uint8_t)*element >= ELEMENT_INTEGER)
        listpack_add_integer(listpack, element_integer(element, size));
    else
        listpack_add_text(listpack, (struct slice){element + edge, size - 2 * edge});
    return element + size;
}
