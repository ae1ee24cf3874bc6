#pragma once

/* The ACL user of the lab's own connections. */
#define LAB_USER "lapse-lab"

/* An empty password means that the nodes want none. */
struct login {
    char password[33];
};
