/* What is wrong, in words. */
#pragma once

#include "tools/ctl/survey/survey.h"

/* Each returns a new JSON array of sentences. */
json_t *problems_of_shard(const struct survey *survey, const struct shard *shard);
json_t *problems_of_cluster(const struct survey *survey);
