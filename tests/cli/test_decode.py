"""The decoders, on what the assemblers make. The FLOPs are those of Intel's and Arm's manuals."""

import subprocess

import pytest

from harness import PROGRAMS, ROOT

X86 = {
    0: """movapd xmm0, xmm1; vmovups zmm0, [rax]; ucomisd xmm0, xmm1; vcmppd k1, zmm0, zmm1, 1
        cvtsi2sd xmm0, rax; vcvtps2pd ymm0, xmm1; maxpd xmm0, xmm1; vminps ymm0, ymm1, ymm2
        andpd xmm0, xmm1; xorps xmm0, xmm0; roundsd xmm0, xmm1, 1; vbroadcastsd ymm0, xmm1
        add rax, 1; sub rax, 1; mul rbx; mulx rax, rbx, rcx; div rbx; paddd xmm0, xmm1
        vpmaddwd ymm0, ymm1, ymm2; vpdpbusd zmm0, zmm1, zmm2; tdpbssd tmm0, tmm1, tmm2
        fld st(1); fchs; fabs; fcomi st, st(1); fild dword ptr [rax]; fistp dword ptr [rax]
        movsd; cmpsd; vscalefpd zmm0, zmm1, zmm2; endbr64""",
    1: """addsd xmm0, xmm1; subss xmm0, [rax]; vmulsd xmm0, xmm1, xmm2; divss xmm0, xmm1
        sqrtsd xmm0, xmm1; rsqrtss xmm0, xmm1; vaddsh xmm0, xmm1, xmm2
        vaddsd xmm0, xmm1, xmm2, {rn-sae}; fadd st, st(1); fsubrp; fmul qword ptr [rax]; fdivp
        fsqrt; fiadd dword ptr [rax]""",
    2: """addpd xmm0, xmm1; addsubpd xmm0, xmm1; haddpd xmm0, xmm1; vdivpd xmm20, xmm1, xmm2
        vfmadd231sd xmm0, xmm1, xmm2; vfnmsub132ss xmm0, xmm1, xmm2
        vfmaddsd xmm0, xmm1, xmm2, xmm3""",
    3: "dppd xmm0, xmm1, 0x31",
    4: "mulps xmm0, xmm1; rcpps xmm0, xmm1; vsubpd ymm0, ymm1, ymm2; vfmsub213pd xmm0, xmm1, xmm2",
    6: "vfmulcsh xmm0, xmm1, xmm2",
    7: "dpps xmm0, xmm1, 0xf1",
    8: """vsqrtps ymm0, ymm1; vfmaddsub231pd ymm0, ymm1, ymm2; vaddpd zmm0, zmm1, [rax]{1to8}
        vmulpd zmm0, zmm1, zmm2, {rz-sae}; vrcp14pd zmm0, zmm1; vfmaddcsh xmm0, xmm1, xmm2""",
    14: "vdpps ymm0, ymm1, ymm2, 0xf1",
    16: """vfnmadd231ps ymm0, ymm1, ymm2; vfmadd231pd zmm0{k1}, zmm1, zmm2
        vdpbf16ps xmm0, xmm1, xmm2; vmulph ymm0, ymm1, ymm2""",
    32: "vfmadd132ps zmm0, zmm1, zmm2; vaddph zmm0, zmm1, zmm2",
    64: "vfmadd231ph zmm0, zmm1, zmm2; vdpbf16ps zmm0, zmm1, zmm2",
    96: "vfcmulcph zmm0, zmm1, zmm2",
    128: "vfmaddcph zmm0, zmm1, zmm2",
    2 * 16 * 16 * 32: "tdpbf16ps tmm0, tmm1, tmm2",
}

# SVE's are for registers of 128 bits, which is what the decoder assumes where there are none.
ARM = {
    0: """fmov d0, d1; fabs d0, d1; fneg v0.2d, v1.2d; fcmp d0, d1; fcsel d0, d1, d2, gt
        fmax d0, d1, d2; fminnm v0.4s, v1.4s, v2.4s; fcmgt v0.2d, v1.2d, v2.2d; fcvt s0, d1
        fcmeq v0.4s, v1.4s, v2.4s; facge v0.4s, v1.4s, v2.4s; scvtf v0.4s, v1.4s; fcvtzs x0, d0
        frintn v0.2d, v1.2d; fmaxp d0, v1.2d; fmaxv s0, v1.4s; fmov v0.4s, 1.0; add x0, x1, x2
        madd x0, x1, x2, x3; mla v0.4s, v1.4s, v2.4s; mla v0.4s, v1.4s, v2.s[1]
        mul v0.4s, v1.4s, v2.s[1]; sdot v0.4s, v1.16b, v2.16b; sqdmulh s0, s1, v2.s[1]
        smmla v0.4s, v1.16b, v2.16b; ushr v0.4s, v1.4s, 3; ldr q0, [x0]; dup v0.2d, v1.d[1]
        fmax z0.d, p0/m, z0.d, z1.d; fmax z0.d, p0/m, z0.d, 0.0; fcmgt p0.d, p1/z, z0.d, z1.d
        fcvt z0.s, p0/m, z1.d; fscale z0.d, p0/m, z0.d, z1.d; fmaxv d0, p0, z1.d
        mla z0.d, p0/m, z1.d, z2.d; ld1d z0.d, p0/z, [x0]; bfcvt h0, s1""",
    1: """fadd d0, d1, d2; fsub s0, s1, s2; fmul h0, h1, h2; fdiv d0, d1, d2; fnmul d0, d1, d2
        fsqrt d0, d1; faddp d0, v1.2d; faddp h0, v1.2h; fabd d0, d1, d2; fmul d0, d1, v2.d[1]
        frecpe s0, s1""",
    2: """fmadd d0, d1, d2, d3; fnmsub s0, s1, s2, s3; fmla d0, d1, v2.d[1]; frsqrts d0, d1, d2
        fadd v0.2d, v1.2d, v2.2d; fmul v0.2s, v1.2s, v2.2s; fdiv v0.2d, v1.2d, v2.2d
        fsqrt v0.2d, v1.2d; fcadd v0.2d, v1.2d, v2.2d, 90; fadd z0.d, z1.d, z2.d
        fdivr z0.d, p0/m, z0.d, z1.d; fmul z0.d, z1.d, z2.d[1]; fadda d0, p0, d0, z1.d
        fsqrt z0.d, p0/m, z1.d; fabd z0.d, p0/m, z0.d, z1.d; faddv d0, p0, z1.d""",
    4: """fsub v0.4s, v1.4s, v2.4s; faddp v0.4s, v1.4s, v2.4s; fmls v0.2d, v1.2d, v2.2d
        fmla v0.2d, v1.2d, v2.d[1]; fmul v0.4s, v1.4s, v2.s[3]; frsqrte v0.4s, v1.4s
        fadd v0.4h, v1.4h, v2.4h; fcmla v0.2d, v1.2d, v2.2d, 270; fmlal v0.2s, v1.2h, v2.2h
        fmla z0.d, p0/m, z1.d, z2.d; fnmsb z0.d, p0/m, z1.d, z2.d; fmul z0.s, z1.s, z2.s
        fsubr z0.s, p0/m, z0.s, z1.s; fadd z0.s, p0/m, z0.s, 1.0; frecpe z0.s, z1.s
        fcmla z0.d, p0/m, z1.d, z2.d, 90; fcadd z0.s, p0/m, z0.s, z1.s, 90
        faddp z0.s, p0/m, z0.s, z1.s; frecps z0.d, z1.d, z2.d""",
    8: """fmla v0.4s, v1.4s, v2.4s; fmls v0.4s, v1.4s, v2.s[2]; frecps v0.4s, v1.4s, v2.4s
        fmul v0.8h, v1.8h, v2.8h; fdiv v0.8h, v1.8h, v2.8h; fsqrt v0.8h, v1.8h
        frecpe v0.8h, v1.8h; fmul v0.8h, v1.8h, v2.h[7]; fcmla v0.4s, v1.4s, v2.s[1], 90
        fmlsl2 v0.4s, v1.4h, v2.4h; fmlal v0.4s, v1.4h, v2.h[5]; fmlal2 v0.4s, v1.4h, v2.h[5]
        bfmlalb v0.4s, v1.8h, v2.8h; bfmlalt v0.4s, v1.8h, v2.h[3]; bfdot v0.2s, v1.4h, v2.4h
        fmla z0.s, z1.s, z2.s[3]; fcmla z0.s, z1.s, z2.s[1], 0; fmlalb z0.s, z1.h, z2.h
        bfmlalt z0.s, z1.h, z2.h[7]; fmmla z0.d, z1.d, z2.d""",
    16: """fmla v0.8h, v1.8h, v2.8h; fmla v0.8h, v1.8h, v2.h[7]; frecps v0.8h, v1.8h, v2.8h
        bfdot v0.4s, v1.8h, v2.2h[1]; fmla z0.h, z1.h, z2.h[1]; fcmla z0.h, z1.h, z2.h[1], 0
        bfdot z0.s, z1.h, z2.h; bfdot z0.s, z1.h, z2.h[1]; fmmla z0.s, z1.s, z2.s""",
    32: "bfmmla v0.4s, v1.8h, v2.8h; bfmmla z0.s, z1.h, z2.h",
}

FLOWS = {
    "x86_64": {
        "jne .-40": "branch -40",
        "jle .+4000": "branch 4000",
        "jmp .+20": "jump 20",
        "jmp .-70000": "jump -70000",
        "call .+500": "on 0",
        "call rax": "on 0",
        "jmp rax": "away 0",
        "jmp [rip+64]": "away 0",
        "ret": "away 0",
        "ud2": "away 0",
    },
    "aarch64": {
        "b.ne .-40": "branch -40",
        "cbz x0, .+4000": "branch 4000",
        "tbnz x0, 63, .-8": "branch -8",
        "b .+20": "jump 20",
        "b .-70000": "jump -70000",
        "bl .+500": "on 0",
        "blr x1": "on 0",
        "br x1": "away 0",
        "ret": "away 0",
        "retaa": "away 0",
        "brk 1": "away 0",
    },
}

PREAMBLES = {
    "x86_64": ".intel_syntax noprefix",
    "aarch64": ".arch armv8.6-a+sve2+fp16+fp16fml+f32mm+f64mm",
}


@pytest.fixture(scope="module", params=PREAMBLES)
def decoder(request, tmp_path_factory):
    """Either decoder runs on any processor."""
    processor, folder = request.param, tmp_path_factory.mktemp("decode")
    sources = [PROGRAMS / "decode.c", ROOT / f"cli/decode/{processor}.c"]
    command = ["gcc", "-D_GNU_SOURCE", "-I", ROOT, *sources, "-lZydis", "-o", folder / "decode"]
    subprocess.run(command, check=True)

    def decode(lines, cut=0):
        source = "\n".join([PREAMBLES[processor], *lines, ""])
        tools = f"{processor}-linux-gnu-"
        subprocess.run([tools + "as"], input=source.encode(), cwd=folder, check=True)
        copy = [tools + "objcopy", "-Obinary", "-j.text", "a.out", "code"]
        subprocess.run(copy, cwd=folder, check=True)
        code = (folder / "code").read_bytes()
        printed = subprocess.check_output([folder / "decode"], input=code[: len(code) - cut])
        return dict(zip(lines, printed.decode().splitlines()))

    return processor, decode


def test_each_lane_of_arithmetic_counts(decoder):
    processor, decode = decoder
    expected = {
        line.strip(): f"{flops} on 0"
        for flops, lines in (X86 if processor == "x86_64" else ARM).items()
        for line in lines.replace("\n", ";").split(";")
    }
    assert decode(list(expected)) == expected


def test_where_an_instruction_leads(decoder):
    processor, decode = decoder
    expected = {line: "0 " + flow for line, flow in FLOWS[processor].items()}
    assert decode(list(expected)) == expected


def test_a_part_of_an_instruction_is_none(decoder):
    processor, decode = decoder
    line = next(iter(FLOWS[processor]))
    assert decode([line], cut=1) == {line: "undecoded"}
