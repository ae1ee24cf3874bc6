#pragma once

#include "node/types/descriptor/translation.h"

translate_fn string_translate;
