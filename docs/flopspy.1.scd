flopspy(1)

# NAME

flopspy - count the floating-point operations of an unmodified program

# SYNOPSIS

*flopspy run* [_options_] *--* _program_ [_argument_...]

*flopspy report* [_options_] _profile_...

*LD\_PRELOAD=libflopspy.so* _program_ [_argument_...]

# DESCRIPTION

flopspy catches a program's BLAS, LAPACK, oneDNN, PyTorch and CUDA library calls,
and reports how many FLOPs they do, on which lines and how fast. It can stop the program at
a budget. A multiply-add is 2 FLOPs.

A run is the program and all its descendants. It has one total, one budget and
one report. *flopspy run* also reports when the program is killed.

# OPTIONS OF RUN

Each option has a variable, which also works with the bare preload.

*--budget* _amount_, *FLOP\_BUDGET*
	FLOPs that the run may spend, such as 1e12, 1.5T or 2 TFLOP.

*--action* _action_, *FLOP\_BUDGET\_ACTION*
	What happens when a call does not fit: *abort* (the default),
	*exit*[:_code_], *signal*[:_name_] or *warn*.

*--grace* _amount_, *FLOP\_BUDGET\_GRACE*
	With *signal* or *warn*, abort after this many more.

*-o*, *--output* _file_, *FLOPSPY\_OUTPUT*
	Where the JSON profile goes. %p is the process id, %h the host, %j the
	job and %r the rank.

*--report* _where_, *FLOPSPY\_REPORT*
	Where the text report goes: *stderr* (the default), a path, or *none*.

*--stacks* _from_, *FLOPSPY\_STACKS*
	Which calls get a stack: *all*, *none*, or those of at least this many
	FLOPs. The default is 500K.

*--trace*, *FLOPSPY\_TRACE*=1
	Keep the first 100,000 calls one by one, for a trace.

*--gpu-time*, *FLOPSPY\_GPU\_TIME*=1
	Measure each site's time on the GPU, through CUPTI.

*--gpu-peaks* _list_, *FLOPSPY\_GPU\_PEAKS*
	The GPU's peak FLOPs a second, such as 16-bit=989T,fp32=67T.

*FLOPSPY\_QUIET*
	If 1, a process does nothing and says nothing until it loads a math
	library. For a preload that is exported.

# OPTIONS OF REPORT

Several profiles are merged.

*--format* *text*|*json*
	The default is text.

*--all*
	List every site, not only the largest.

*-o*, *--output* _file_
	Write there, and not to standard output.

# EXIT STATUS

2 for bad usage or input. Otherwise *report* exits with 0, and *run* as its
program did, or with 128 plus the signal's number if that was killed. *run*
never exits with 0 after the budget stopped a part of the run.

# EXAMPLE

	flopspy run --budget 2T -o profile.json -- python fit.py
