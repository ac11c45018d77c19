snapbus-bench(1)

# NAME

snapbus-bench - measure snapbus beside a floor and its peers

# SYNOPSIS

*snapbus-bench* [_SCENARIO_...] [_OPTION_...]

# DESCRIPTION

snapbus-bench runs the named scenarios, or all of them; *--help* lists them. It needs two idle
processors. It makes its own buses, starts its own servers, and checks every value that it receives.

The subjects of a scenario take turns of a few milliseconds, so all meet the same machine. Trust the
ratios more than the times. Smaller is better. Peers appear if they were found at build time;
*tools/dev bench* in a checkout builds with all of them.

# OPTIONS

*--quick*
	Measure each scenario for 2 seconds, not 10.

*--seconds* _N_
	Measure each for this long.

*--json*
	Print a JSON object for each result, in place of the table and histogram.

*--sizes* _LIST_
	Sizes of values: multiples of 8, up to 256M, such as 64,4K,1M.

*--keys* _LIST_
	Numbers of keys, in snapshot, changes, refresh, ingest, expiry and scale.

*--readers* _LIST_
	Numbers of sleeping readers, in fanout and control.

*--rate* _N_
	Updates a second, in paced and snapshot.

*--cpus* _A,B_
	The two processors. Default: the first two that it may use.

*--help*, *--version*

# SEE ALSO

*snapbus*(1), *snapbusd*(8)
