"""Prints, as JSON, each operator's schema, its arguments' names and the keys of its kernels."""

import json
import re

import torch
import torchao.kernel.intmm_triton
import torchao.ops
import torchao.prototype.quantized_training.int8_mm  # noqa: F401
import torchvision  # noqa: F401

operators = {}
for name in torch._C._dispatch_get_all_op_names():
    state = torch._C._dispatch_dump(name)
    if "\nschema: (none)" not in state:
        schema = torch._C._dispatch_find_schema_or_throw(*name.partition(".")[::2]).schema()
        operators[name] = {
            "arguments": [argument.name for argument in schema.arguments],
            "keys": re.findall(r"^(\w+)(?:\[alias\])?: .* :: ", state, re.MULTILINE),
        }
print(json.dumps(operators))
