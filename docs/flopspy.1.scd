flopspy(1)

# NAME

flopspy - count the floating-point operations of an unmodified program

# SYNOPSIS

*flopspy run* [_options_] *--* _program_ [_argument_...]

*flopspy audit* [_options_] *--* _program_ [_argument_...]

*flopspy report* [_options_] _profile_...

*flopspy diff* [_options_] _old_ _new_

*flopspy top* [_options_] _pid_

*flopspy peak* [_options_]

*flopspy budget* [_options_] [*show* | *set* _amount_ | *reset* [_amount_]]

*LD\_PRELOAD=libflopspy.so* _program_ [_argument_...]

# DESCRIPTION

flopspy catches a program's calls to math libraries: BLAS, LAPACK, FFTs, sparse
products, oneDNN, PyTorch, TensorFlow, JAX, ggml and NVIDIA's. It reports how many
FLOPs they do, on which lines and how fast, and can stop the program at a budget.
A multiply-add is 2 FLOPs. Other arithmetic is not in the total: *flopspy run*
samples for it, and *flopspy audit* measures it.

A run is the program and all its descendants. It has one total, one budget and
one report. *flopspy run* also reports when the program is killed. Each command
has *--help*.

# OPTIONS OF RUN

The variables also work with the bare preload.

*--budget* _amount_, *FLOP\_BUDGET*
	FLOPs that the run may spend, such as 1e12, 1.5T or 2 TFLOP.

*--action* _action_, *FLOP\_BUDGET\_ACTION*
	What happens when a call does not fit: *abort* (the default),
	*exit*[:_code_], *signal*[:_name_] or *warn*.

*--grace* _amount_, *FLOP\_BUDGET\_GRACE*
	With *signal* or *warn*, abort after this many more.

*--store* _store_, *FLOPSPY\_STORE*
	Share the budget with other hosts and later jobs, through
	*redis://*[_user_*@*]_host_[*:*_port_][*/*_database_] or *file:*_path_. With
	*rediss://* it speaks TLS. The host may be any node of a Redis Cluster.

*--name* _name_, *FLOPSPY\_NAME*
	The budget's name in the store. The default is *default*.

*--store-wait* _seconds_, *FLOPSPY\_STORE\_WAIT*
	How long a call waits for a store that is lost. The default is 60.

*--metrics* _file_, *FLOPSPY\_METRICS*
	Keep live figures there, for Prometheus's textfile collector.

*-o*, *--output* _file_, *FLOPSPY\_OUTPUT*
	Where the JSON profile goes. %p is the process id, %h the host, %j the
	job and %r the rank.

*--report* _where_, *FLOPSPY\_REPORT*
	Where the text report goes: *stderr* (the default), a path, or *none*.

*--stacks* _from_, *FLOPSPY\_STACKS*
	Which calls get a stack: *all*, *none*, or those of at least this many
	FLOPs. The default is 500K.

*--progress*
	Keep the rate and the budget on the terminal's last line.

*--layers*, *FLOPSPY\_LAYERS*=1
	Count PyTorch's work by module: forward, backward and recomputed.

*--trace*, *FLOPSPY\_TRACE*=1
	Keep the first 100,000 calls one by one, for a trace.

*--sample* _how_, *FLOPSPY\_SAMPLE*
	How *flopspy run* looks for arithmetic outside counted calls: *auto*, the
	default; *perf*; *ptrace*, for where perf events are denied; or *off*.

*--gpu-time*, *FLOPSPY\_GPU\_TIME*=1
	Measure each site's time on the GPU, through CUPTI.

*--gpu-peaks* _list_, *FLOPSPY\_GPU\_PEAKS*
	The GPU's peak FLOPs a second, such as 16-bit=989T,fp32=67T.

*FLOPSPY\_QUIET*
	If 1, a process does nothing and says nothing until it loads a math
	library. For a preload that is exported. A bad setting never ends a
	program that has begun.

*FLOPSPY\_DEBUG*
	If 1, each process says on standard error which libraries it found, what it
	redirected, and why a call was not counted.

# OPTIONS OF AUDIT

*flopspy audit* is a run under *valgrind*(1), at least 20 times slower. Its report
adds the FLOPs that were executed, by function and line, and has no times. It
exits as *flopspy run* does.

*-o*, *--output* _file_, and *--report* _where_
	As for *flopspy run*.

# OPTIONS OF REPORT

Several profiles are merged.

*--format* *text*|*json*|*csv*|*html*|*folded*|*trace*
	The default is text. A trace needs a run with *--trace*.

*--group-by* *site*|*routine*|*shape*|*function*|*file*|*library*|*region*|*layer*|*process*|*kind*
	What a row is, in text, JSON and CSV.

*--sort* *flops*|*time*|*calls*|*rate*|*name*
	The order of rows; by rate, the slowest is first. With *time*, folded
	stacks are weighed in nanoseconds.

*--filter* _key_=_glob_
	Keep the calls that match, or with != those that do not. The keys are
	routine, function, file, module, type, kind, direction, device, shape,
	library, region, layer and process. A bare word is searched for.

*--limit* _n_, *--all*
	List this many rows, or all. Text has 15 by default.

*--no-source*
	Leave lines of source code out of the HTML.

*-o*, *--output* _file_
	Write there, and not to standard output.

# OPTIONS OF DIFF

It shows the sites whose FLOPs grew or shrank, also where lines have moved.

*--fail-above* _n_%, *--fail-below* _n_%
	Exit with 1 if the total grew, or shrank, by more than this. Exit with 2
	if a run failed, is incomplete or empty, or has a new blind spot.

*--all*
	List every change.

# OPTIONS OF TOP

It watches the run that a process is in. *s* sorts by total, and *q* quits.

*--interval* _seconds_
	Between updates. The default is 1.

*--once*
	Print one view and exit, as it does into a pipe.

# OPTIONS OF PEAK

It measures the processor's rate of matrix products and the memory's bandwidth,
and keeps them in _$XDG\_CACHE\_HOME/flopspy_ for later reports.

*--library* _path_
	The BLAS to measure with, or *none* for a kernel of flopspy's.

*--gpu*
	Measure the first visible GPU instead, through cuBLAS, which *--library* then names.

*--no-save*
	Only print the result.

# OPTIONS OF BUDGET

*show* lists what is spent, leased and left of a shared budget. *set* creates it
or changes its limit. *reset* makes what is spent zero.

*--store* _store_, *--name* _name_
	As for *run*.

*--force*
	Reset it although runs hold leases, which stops them.

# ENVIRONMENT

*FLOPSPY\_STORE\_PASSWORD*, *FLOPSPY\_STORE\_PASSWORD\_FILE*
	The server's password, or a file whose first line it is.

*FLOPSPY\_TORCH\_COMPILE*
	If it is 0, no Python code is put into the program to price the graphs of
	torch.compile, so only their library calls count.

*SSL\_CERT\_FILE*, *SSL\_CERT\_DIR*
	The authorities that may sign the certificate of a *rediss://* server, as
	for OpenSSL. The default is the system's.

*NO\_COLOR*
	If it is not empty, there is no colour on a terminal either.

# EXIT STATUS

2 for bad usage or input, 1 for a failed gate, and otherwise 0. *run* exits as
its program did, or with 128 plus the signal's number if that was killed. It
never exits with 0 after the budget stopped a part of the run. If Ctrl-C killed
the program, *run* reports and then dies of SIGINT too, so that a shell leaves
its loop.

# EXAMPLES

	flopspy run --budget 2T -o profile.json -- python fit.py

	flopspy report profile.json --format html -o report.html

	flopspy diff main.json branch.json --fail-above 2%
