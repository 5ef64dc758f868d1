// The engine's side of layers.py, which follows PyTorch's modules.
#pragma once

// With the GIL. It does nothing unless a run has asked for layers.
void layers_start_if_asked(void);
