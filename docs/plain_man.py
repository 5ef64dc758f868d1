"""Turns the man page's source into an unformatted page, for builds without scdoc."""

import re
import sys

body = sys.stdin.read().split("\n", 1)[1]
body = re.sub(r"\\(.)|[*_]", lambda mark: mark[1] or "", body)
print(".TH FLOPSPY 1\n.nf" + re.sub(r"(?m)^# (.*)", r".SH \1\n.nf", body))
