#include "node/scripting/run/digest.h"

#include <endian.h>
#include <openssl/sha.h>
#include <stdio.h>

void digest_of(struct slice bytes, char digest[DIGEST_LEN + 1])
{
    uint32_t words[SHA_DIGEST_LENGTH / sizeof(uint32_t)];
    SHA1((const unsigned char *)bytes.data, bytes.len, (unsigned char *)words);
    snprintf(digest, DIGEST_LEN + 1, "%08x%08x%08x%08x%08x", be32toh(words[0]), be32toh(words[1]),
             be32toh(words[2]), be32toh(words[3]), be32toh(words[4]));
}
