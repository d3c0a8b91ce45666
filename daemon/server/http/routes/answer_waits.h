/* The reply to a request for stalls or threads. */
#pragma once

#include "server/http/replier.h"

replier_answer_fn answer_waits;
