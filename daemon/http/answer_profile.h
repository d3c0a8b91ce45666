/* The reply to a request for a profile. */
#pragma once

#include "http/replier.h"

replier_answer_fn answer_profile;
