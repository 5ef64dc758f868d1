"""measure_flops() on tensors that hold no data, against the engine's count on real ones."""

import pytest

from harness import TORCH

pytestmark = pytest.mark.heavy


def test_each_operator_has_its_real_count_or_is_warned_of(script):
    source = """
        import contextlib, torch, torch.nn as nn, torch.nn.functional as F
        from torch._subclasses.fake_tensor import FakeTensorMode
        from torch.nn.attention.flex_attention import flex_attention
        from transformers import MixtralConfig, MixtralForCausalLM
        def x(*sizes): return torch.ones(sizes, requires_grad=True)
        def step(y): y.abs().sum().backward()
        def encode():
            with torch.no_grad(): nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()(x(2, 6, 16))
        def attend():
            with torch.no_grad(): nn.MultiheadAttention(16, 2, batch_first=True).eval()(*[x(2, 6, 16)] * 3)
        experts = MixtralConfig(vocab_size=64, hidden_size=32, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2,
                                num_key_value_heads=2, num_local_experts=4, num_experts_per_tok=2)
        priced = [
            "encode()", "attend()", "step(torch.conv_tbc(x(10, 2, 4), x(3, 4, 5), x(5)))",
            "step(F.affine_grid(x(2, 2, 3), (2, 1, 5, 5), align_corners=False))",
            "step(nn.Bilinear(4, 5, 6)(x(3, 4), x(3, 5)))", "step(torch.fft.rfft2(x(3, 8, 16)))",
            "step(torch.einsum('bij,bjk,kl->bil', x(2, 3, 4), x(2, 4, 5), x(5, 6)))", "torch.outer(x(3), x(4))",
            "step(torch.addbmm(x(3, 5), x(2, 3, 4), x(2, 4, 5)))", "torch.addmv(x(3), x(3, 4), x(4))",
            "torch.ones(3, 5).addmm_(torch.ones(3, 4), torch.ones(4, 5))", "torch.cdist(x(30, 4), x(40, 4))",
            "step(nn.ConvTranspose1d(4, 6, 3, 2, groups=2)(x(2, 4, 9)))", "step(nn.Conv3d(2, 3, 2)(torch.ones(1, 2, 4, 4, 4)))",
            "nn.GRU(4, 5)(x(3, 2, 4))", "torch.linalg.matrix_power(x(4, 4), 5)",
        ]
        warned = ["torch.linalg.solve(torch.eye(9), x(9))", "torch.linalg.cholesky(torch.eye(9))", "torch.linalg.svd(x(9, 9))",
                  "torch.cholesky_solve(x(9, 2), torch.eye(9))", "torch.linalg.matrix_exp(x(4, 4))", "torch.linalg.det(x(9, 9))"]
        def measured(case, setting):
            with setting, warnings.catch_warnings(record=True) as told:
                warnings.simplefilter("always")
                flops = flopspy.measure_flops(None, lambda: eval(case))
            return flops, any("leaves out" in str(each.message) for each in told)
        for case in priced + warned:
            real = measured(case, contextlib.nullcontext())
            found = [measured(case, setting) for setting in (torch.device("meta"), FakeTensorMode())]
            assert real[0] and (found == [real] * 2 if case in priced else all(each[1] for each in found)), (case, real, found)
        # Experts, projections, attention, the router and the head.
        expected = 8 * 2 * 3 * 2 * 32 * 64 + 4 * 2 * 8 * 32 * 32 + 2 * 2 * 8 * 8 * 32 + 2 * 8 * 32 * 4 + 2 * 8 * 32 * 64
        with torch.device("meta"): model, tokens = MixtralForCausalLM(experts), torch.arange(8)[None]
        assert flopspy.measure_flops(model, lambda: model(tokens)) == expected

        q, y, w = torch.ones(1, 2, 16, 16), torch.ones(16, 32), torch.ones(32, 32)
        compiled = torch.compile(lambda y: y @ w, fullgraph=True, backend="aot_eager")
        for forward in (lambda: flex_attention(q, q, q), lambda: torch.cond(y.sum() > 0, lambda y: y @ w, lambda y: y @ w @ w, (y,)), lambda: compiled(y)):
            assert flopspy.measure_flops(None, forward) == 32_768
    """
    script(source, python=TORCH)
