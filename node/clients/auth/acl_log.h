/* Recent denials and failed logins, with repeats counted in one entry. */
#pragma once

#include "node/access/check.h"
#include "node/types/call/call.h"

struct acl_log *acl_log_create(void);
void acl_log_destroy(struct acl_log *log);

/* The object is the command, key or channel that was denied. */
void acl_log_add(struct acl_log *log, const struct call *call, enum acl_reason reason,
                 struct slice user_name, struct slice object);
/* Drops the oldest entries beyond that many. */
void acl_log_trim(struct acl_log *log, size_t count);
/* Newest first, as ACL LOG gives them. */
void acl_log_reply(const struct acl_log *log, struct call *call, size_t count);
