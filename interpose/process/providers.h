// The binder's client: hands each exported name to the APIs, and tells the run what was found.
#pragma once

// Catches up with what has been loaded. Only for moments when the host is calling the loader.
void providers_scan(void);
