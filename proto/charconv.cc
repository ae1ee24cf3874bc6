extern "C" {
#include "proto/charconv.h"
}

#include <charconv>

char *charconv_shortest(char *first, char *last, double value, enum notation notation)
{
    using format = std::chars_format;
    return std::to_chars(first, last, value,
                         notation == NOTATION_FIXED ? format::fixed : format::scientific)
        .ptr;
}

char *charconv_rounded(char *first, char *last, double value, int decimals)
{
    return std::to_chars(first, last, value, std::chars_format::fixed, decimals).ptr;
}

char *charconv_general(char *first, char *last, double value, int digits)
{
    return std::to_chars(first, last, value, std::chars_format::general, digits).ptr;
}

bool charconv_parse(const char *first, const char *last, double *value)
{
    std::from_chars_result read = std::from_chars(first, last, *value);
    return read.ptr == last && read.ec == std::errc();
}
