"""Every operator of the dispatcher that may multiply matrices is accounted for.

A new PyTorch that fails here has an operator to look at. Give it a row in kernels.tbl, or name it
below, with the reason why it needs none.
"""

import json
import re
import runpy
import subprocess

import pytest

from harness import PROGRAMS, ROOT, TORCH

pytestmark = pytest.mark.heavy

GENERATOR = runpy.run_path(str(ROOT / "interpose/backends/torch/generate.py"))
KERNELS = GENERATOR["kernels"]()

SUSPECT_NAME = re.compile(
    r"mm(_|$)|mv(_|$)|matmul|gemm|(?<![a-z])(bi|tri|q)?linear|conv(?!ert)|attention|attn|sdp|transformer"
    r"|lstm|gru|rnn|dot|addr|outer|einsum|_fft_[cr]"
)
SUSPECT_ARGUMENTS = {"mat1", "mat2", "batch1", "vec1", "query", "W_prepack", "packed_weight"}

# Their kernels are the functions of operators.tbl, or on CUDA call cuBLAS or cuDNN.
CAUGHT_AS_FUNCTIONS = """
    aten::{mm,bmm,addmm,addmm_,baddbmm,baddbmm_,addbmm,addbmm_,_addmm_activation,addmv,addmv_,addr,dot,vdot}
    aten::{_int_mm,_scaled_mm,_scaled_mm_v2,_scaled_addmm,_scaled_addmm_} mkl::_mkl_linear
    aten::{_convolution,convolution_backward,mkldnn_convolution,_conv_depthwise2d,conv_depthwise3d}
    aten::mkldnn_{linear,linear_backward_input,linear_backward_weights,rnn_layer,rnn_layer_backward}
    aten::_scaled_dot_product_{flash,efficient,cudnn}_attention{,_backward}
    aten::_scaled_dot_product_flash_attention_for_cpu{,_backward}
    aten::cudnn_convolution{,_relu,_add_relu,_transpose} aten::_cudnn_rnn{,_backward}
    aten::_cudnn_attention_{forward,backward,forward_no_dropout_inplace}
"""
# Their kernels call other operators, or the BLAS.
MADE_OF_PRICED_ONES = """
    aten::{convolution,conv_tbc,mv,addr_,linear,linear_backward,matmul_backward,_trilinear,_sparse_addmm}
    aten::{_grouped_mm,_foreach_mm,mkldnn_linear_backward} inductor::_mm_plus_mm
    aten::{_native_multi_head_attention,_transformer_encoder_layer_fwd}
    aten::{_slow_conv2d_forward,_slow_conv2d_backward,slow_conv3d_forward}
    aten::slow_conv_{dilated,transpose}{2,3}d aten::{sspaddmm,_scaled_grouped_mm_v2}
    symm_mem::fused_{all_gather_{,scaled_}matmul,{,scaled_}matmul_reduce_scatter} float8_sparse::fp8_sparse_mm
"""
# For other accelerators, which are warned of. And those that only prepare, choose or combine.
NO_PRODUCT_HERE = re.compile(
    r"overrideable|pack(_|$)|_reorder_|flatten_weight|_choice|_search|_thnn_fused_|upsample_|_dummy"
    r"|_compute_linear_combination|_softmax_"
)


def names_in(patterns):
    return {name for pattern in patterns.split() for name in GENERATOR["expand"](pattern)}


def kind_of(key):
    if key.startswith("CompositeExplicit"):
        return "cpu"
    match = re.fullmatch(r"(Quantized|Mkldnn|Sparse|SparseCsr|NestedTensor|)(CPU|CUDA)", key)
    return match and {"Spar": "sparse", "Nest": "nested"}.get(match[1][:4], match[2].lower())


def kinds_of_row(flags):
    return set(flags.split()) - {"backward"} or {"cpu", "cuda"}


@pytest.fixture(scope="module")
def operators():
    command = [TORCH, PROGRAMS / "list_operators.py"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def unaccounted(operators):
    rows = {(name, kind) for name, (_, _, flags, _) in KERNELS for kind in kinds_of_row(flags)}
    otherwise = names_in(CAUGHT_AS_FUNCTIONS + MADE_OF_PRICED_ONES)
    missing = set()
    for overload, operator in operators.items():
        name = overload.split(".")[0]
        is_suspect = SUSPECT_NAME.search(name.split("::")[1])
        if not (is_suspect or SUSPECT_ARGUMENTS & set(operator["arguments"])):
            continue
        # An operator that is only composite is made of others, and so is a generated `out` form.
        keys = operator["keys"]
        if overload.endswith("out"):
            keys = [key for key in keys if key != "CompositeExplicitAutograd"]
        for kind in filter(None, map(kind_of, keys)):
            is_other = name in otherwise and kind != "sparse"
            if (name, kind) not in rows and not is_other and not NO_PRODUCT_HERE.search(name):
                missing.add(f"{name} ({kind})")
    return sorted(missing)


def test_the_dispatchers_whole_list_is_accounted_for(operators):
    assert len(operators) > 3000
    assert unaccounted(operators) == []
    new = {
        "aten::fused_moe": {"arguments": ["mat1"], "keys": ["CUDA"]},
        "aten::dot": {"arguments": [], "keys": ["SparseCPU"]},
    }
    assert unaccounted(new) == ["aten::dot (sparse)", "aten::fused_moe (cuda)"]

    # Each row names arguments that every overload has, and an operator that exists.
    wrong = []
    for name, (_, _, flags, roles) in KERNELS:
        overloads = {key: each for key, each in operators.items() if key.split(".")[0] == name}
        if not overloads and not name.startswith(("flash_attn", "xformers", "prepacked")):
            wrong.append(name)
        for overload, operator in overloads.items():
            choices = [set(role.split("=")[1].split("/")) for role in roles.split()]
            is_wrapped = kinds_of_row(flags) & set(map(kind_of, operator["keys"]))
            if is_wrapped and not all(each & {"?", *operator["arguments"]} for each in choices):
                wrong.append(overload)
    assert wrong == []
