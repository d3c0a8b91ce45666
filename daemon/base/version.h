#pragma once

#define DWELL_VERSION "0.1.0"
