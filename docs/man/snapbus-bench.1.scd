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

Each ratio is followed by the ratio of the two rows' 99th percentiles. In JSON these are *p99_ratio*,
to the row that *ratio_to* names, and *p99_ratio_to_snapbus*.

The scenario *feed* sends 64-byte updates, at random among the keys, to a receiver that spins. Its
variant *paced* gives the latency at a million updates a second. Its variant *flat out* gives the
time for each update that arrives. Both count the updates that were *sent* and *lost*. The subject
*snapbus* is an owner, and the subject *snapbusd* is a producer that sends through the daemon.

The scenario *durable* needs a disk, and keeps its files in /var/tmp. The scenario *memory* gives bytes for each record, and the totals of shared and private memory.

# OPTIONS

*--quick*
	Measure each scenario for 2 seconds, not 10.

*--seconds* _N_
	Measure each for this long.

*--json*
	Print a JSON object for each result, in place of the table and histogram.

*--sizes* _LIST_
	Sizes of values: multiples of 8, up to 256M, such as 64,4K,1M. The scenario feed always uses 64.

*--keys* _LIST_
	Numbers of keys, in feed, read, publish, snapshot, changes, refresh, ingest, expiry, scale and
	memory.

*--readers* _LIST_
	Numbers of sleeping readers, in fanout and control.

*--rate* _N_
	Updates a second, in feed, paced and snapshot.

*--subjects* _LIST_
	Run only the rows of these subjects, such as snapbus,aeron. A row's base, which is usually
	the floor, runs too.

*--variants* _LIST_
	Run only the rows of these variants, such as 'paced,flat out', and their bases. The name
	*plain* selects the rows that have no variant.

*--cpus* _A,B_
	The two processors. Default: the first two that it may use.

*--help*, *--version*

# EXAMPLES

Measure the latency of a feed among 10,000 keys, beside Aeron and the floor:

	snapbus-bench feed --keys 10K --subjects snapbus,aeron --variants paced

# SEE ALSO

*snapbus*(1), *snapbusd*(8)
