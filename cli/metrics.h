// A run's figures as a file for the textfile collector of Prometheus's node exporter.
#pragma once

#include "cli/live.h"

void metrics_write(struct live *live, bool is_running);
