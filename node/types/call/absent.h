/* Commands and access categories that some Redis or Valkey has, and lapse lacks. Files written for
 * those servers name them, and a rule about what cannot run is safe to pass by. */
#pragma once

#include "proto/slice.h"

bool command_is_absent(struct slice name);
bool category_is_absent(struct slice name);
