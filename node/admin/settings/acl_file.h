/* Users as text: the aclfile, and the `user` lines of the configuration. */
#pragma once

#include "node/clients/auth/acl.h"

/* Replaces all users with those of the aclfile, but keeps the default user unless it names one.
 * After a failure nothing has changed. */
bool acl_file_load(struct acl *acl, struct buffer *error);
bool acl_file_save(const struct acl *acl, struct buffer *error);
/* Brings the configuration's `user` lines up to date, unless there is an aclfile. */
void acl_file_update_config(const struct acl *acl, struct config *config);

struct admin;

/* Reads the `user` lines or the aclfile. Rules name commands, so every family must be there. */
bool admin_load_users(struct admin *admin, struct buffer *error);
