"""Valid calls of a LAPACK routine, for each kind of job and shape, for tests/programs/replay.c.

Arguments get their values by name. Problems that iterate get random matrices. The others get a
strong diagonal, which also passes for a triangular factor or a set of reflectors.
"""

import itertools
import re
from typing import NamedTuple

import numpy as np

from lapack_audit.manual import manual

# These hardly change the work, so calls take their letters in turn and not in every combination.
MINOR_OPTIONS = {"uplo", "trans", "transr", "diag", "norm", "normin", "direct", "storev", "pivot"}
MINOR_OPTIONS |= {"balanc", "equed", "signs"}
SIZES = ("m", "n", "k", "p", "q", "l", "nrhs", "ncc", "kl", "ku", "kd", "ka", "kb", "ilo", "ihi")
BLOCK = 8


class Call(NamedTuple):
    routine: str
    values: dict  # of options and sizes, by name

    def __str__(self):
        return " ".join([self.routine, *(f"{name}={value}" for name, value in self.values.items())])


def parameters(routine):
    return manual()[routine]


def scalar_inputs(routine):
    return {p.name for p in parameters(routine) if p.direction == "in" and not p.is_array}


def letters(routine, parameter):
    transposed = "C" if routine[0] in "cz" else "T"
    usual = {"trans": "N" + transposed, "side": "LR", "uplo": "UL", "equed": "N"}
    return usual.get(parameter.name) or parameter.letters


def shapes(family, names, size):
    """Square, tall and wide, with few and many of all else. LAPACK rejects some of them."""
    outlines = [(size, size)]
    if {"m", "n"} <= names:
        outlines += [(4 * size, size // 2), (size // 2, 4 * size)]
    for (m, n), is_few in itertools.product(outlines, (False, True)):
        least = min(m, n)
        width = 2 if is_few else least // 4
        shape = {"m": m, "n": n, "k": least // 4 if is_few else least, "p": least // 2}
        shape |= {"q": least // (4 if is_few else 2), "nrhs": 1 if is_few else size}
        shape |= {"kl": width, "ku": width, "kd": width, "ka": width, "kb": width // 2}
        shape |= {"ncc": 0 if is_few else size, "l": 0 if is_few else least}
        order = m if re.fullmatch("(or|un)mhr", family) and m < n else n
        shape |= {"ilo": order // 2 if is_few else 1, "ihi": order * 3 // 4 if is_few else order}
        if family in ("ggglm", "ggqrf", "ggrqf"):
            shape["p"] = n
        if family.endswith(("mrz", "mr3")):
            shape |= {"k": least // 4, "l": least // (8 if is_few else 2)}
        if family == "tzrzf" and m == n:
            shape["n"] += m // 4
        yield shape
        if not is_few:
            yield shape | dict.fromkeys(("kl", "ku", "kd", "ka"), least - 1)
        elif re.match("[sh]bev", family):
            yield shape | {"kd": 1}
        elif family == "gglse":
            yield shape | {"p": 0}


def distinct_shapes(family, names, size):
    kept = ({n: shape[n] for n in SIZES if n in names} for shape in shapes(family, names, size))
    return {str(shape): shape for shape in kept}.values()


def selections(options, names, n):
    """Which eigenvalues, and to what tolerance."""
    chosen = {
        "I": [{"il": 1, "iu": count} for count in (2, n // 4, n)],
        "V": [{"vu": -0.4}],  # a quarter of a semicircle from -1 to 1
    }.get(options.get("range"), [{}])
    if options.get("range") == "A" and "abstol" in names:
        return [{"abstol": 0.0}, {"abstol": 1e-30}]
    return chosen


def calls_of(routine, size):
    names = scalar_inputs(routine)
    options = {p.name: letters(routine, p) for p in parameters(routine) if p.is_option}
    jobs = {name: values for name, values in options.items() if name not in MINOR_OPTIONS}
    minors = [name for name in options if name in MINOR_OPTIONS]
    turn = 0
    for shape, chosen in itertools.product(
        distinct_shapes(routine[1:], names, size),
        itertools.product(*jobs.values()),
    ):
        job = dict(zip(jobs, chosen))
        for selection in selections(job, names, size):
            turn += 1
            minor = {
                name: options[name][(turn >> place) % len(options[name])]
                for place, name in enumerate(minors)
            }
            if "itype" in names:
                minor["itype"] = 1 + turn % 3
            yield Call(routine, job | minor | shape | selection)


def noise(name, count, type_):
    """Of variance 1."""
    random = np.random.default_rng(list(name.encode()))
    values = random.standard_normal(count)
    if type_.startswith("complex"):
        values = (values + 1j * random.standard_normal(count)) / np.sqrt(2)
    return values


def diagonal(family, name, values, lead):
    """Where the diagonal of a matrix is stored."""
    n, is_upper = values.get("n", lead), values.get("uplo") == "U"
    j = np.arange(n)
    if name in ("ap", "afp", "bp"):
        return j * (j + 3) // 2 if is_upper else j * n - j * (j - 1) // 2
    if name in ("ab", "bb"):
        above = values.get("kb" if name == "bb" else "kd", values.get("ka", 0)) * is_upper
        return j * lead + values.get("kl", 0) + values.get("ku", above)
    if "transr" in values:
        n = values["m"] if values.get("side") == "L" else n
        columns = np.tile(np.arange(n // 2), 2)
        rows = columns + np.repeat([0, 1], n // 2) + n // 2 * is_upper
        return columns * (n + 1) + rows if values["transr"] == "N" else rows * (n // 2) + columns
    return np.arange(lead) * (lead + 1)


def array(family, parameter, values, lead):
    name, n = parameter.name, values.get("n", lead)
    if parameter.type == "int32":
        return np.zeros(lead) if name == "jpvt" else np.arange(1, lead + 1)
    if name.startswith("tau") or name.endswith("scale"):
        return np.full(lead, 1.5)
    if family == "lasr" and name in ("c", "s"):
        return np.full(lead, np.sqrt(0.5))
    data = noise(name, lead * (lead + 1), parameter.type)
    if family.startswith("ste") and name in ("d", "e"):
        # As a dense random matrix is once it is tridiagonal (Dumitriu and Edelman).
        degrees = np.arange(n, 0, -1)
        chi = np.sqrt(np.random.default_rng(1).chisquare(degrees))
        return (data[:n] if name == "d" else chi) / np.sqrt(4 * n)
    is_metric = name in ("b", "bp", "bb") and re.match("[sh].g[vs]", family)
    if re.search("ev|gv|g[eg]es|gges|svd|sdd|gels[sdy]", family) and not is_metric:
        return data / np.sqrt(4 * n)
    data /= 4 * lead
    if name in ("d", "e", "dl", "du", "du2"):
        return data + (name == "d")
    data[diagonal(family, name, values, lead)] = 1
    if family in ("gemqr", "gemlq") and name == "t":
        # Its start says how it was factored: here in one panel.
        data[1:3] = (lead, BLOCK) if family == "gemqr" else (BLOCK, lead)
    if name == "tb":
        data[:] = 0.01
        data[0] = BLOCK
    return data


def scalar(family, name, values, lead):
    if name in values:
        return values[name]
    if name.startswith("ld") or name == "nzc":
        return lead
    if re.fullmatch("l.?work|lhous2", name):
        return room(lead)
    usual = {"vl": -9, "rcond": -1, "tol": -1, "abstol": 0, "incx": 1, "incv": 1, "il": 0, "iu": 0}
    usual |= {"vu": 0, "tryrac": 0, "tsize": lead * lead, "ltb": lead * lead}
    if "tsqr" in family and name in ("mb", "mb1"):
        return 2 * values["n"]  # a panel's rows
    if name in ("nb", "mb", "nb1", "nb2"):
        return min(BLOCK, values.get("k", BLOCK))
    return usual.get(name, 1.5)


def room(lead):
    return 8 * lead * (lead + 100)


def replay_line(call, folder):
    """Writes the call's arrays to the folder, unless they are there."""
    family = call.routine[1:]
    lead = max(value for name, value in call.values.items() if name in SIZES) + 1
    lead = max(lead, 3 * call.values.get("kl", 0) + 1)
    words, lengths = [call.routine + "_"], []
    for p in parameters(call.routine):
        if p.name in ("select", "selctg"):
            words.append("<4" if call.routine[0] in "sc" else "<8")
        elif p.is_option:
            words.append("=" + call.values[p.name].encode().hex())
            lengths.append("#1")
        elif re.fullmatch("[^l]?work", p.name) or p.direction == "out":
            words.append(f"+{16 * room(lead)}")
        elif p.is_array:
            data = array(family, p, call.values, lead).astype(p.type).tobytes()
            path = folder / f"{hash(data):x}"
            if not path.exists():
                path.write_bytes(data + bytes(16 * lead))
            words.append(f"@{path.name}")
        else:
            value = scalar(family, p.name, call.values, lead)
            words.append("=" + np.array(value, p.type).tobytes().hex())
    return " ".join(words + lengths)
