snapbus(1)

# NAME

snapbus - read, write and inspect a shared-memory bus

# SYNOPSIS

*snapbus* [*--bus* _NAME_] _VERB_ [_ARGUMENT_...]

# DESCRIPTION

A bus holds the latest values of its keys. Reading works whether or not the bus's writer is running. Writing
goes through *snapbusd*(8), and returns when the change is visible.

A pattern is a key, or a prefix that ends in \*. Sizes take K, M and G. Times take ns, us, ms, s,
min or m, h and d, or are seconds. Control characters are escaped in all output except the output of *get --raw*.
*snapbus* _VERB_ *--help* shows examples, and *--version* shows the release.

# WRITING

*put* _KEY_ _VALUE_|-
	Set a key. Text and bytes are taken as they are, and other types as JSON; - reads standard
	input. *--type* defaults to the key's present type, or to text for a new key.
	*--raw* takes the type's binary layout.
	*--if-version* _N_ puts the value only if the key has version _N_, where 0 means that the key must
	not exist. *--sync* waits until the
	change is in the state file, as it does for *del*, *load* and *restore*. *--depth* sets how
	many versions the key keeps, rounded up to a power of two. *--max-age* sets the age at which a
	value turns stale. *--ttl* makes the daemon delete the key that long after its last put. Both
	of these times can be "forever". The key keeps these three options until another put changes them.
	*--field* _PATH_ changes only that part, such as gains[2].p, by compare-and-set.

*del* _PATTERN_...
	Delete keys in one commit. A key that does not exist gives exit status 3, and the other keys are
	still deleted.

*load* [_FILE_]
	Commit each JSON object as one commit. An object is a slot or a frame; see JSON below.
	The verb takes whatever the other verbs
	print, also indented, with CRLF or after a UTF-8 byte-order mark. A new key without a type is
	json. A bad object ends the load with an error that names its line, key and field. Nothing of
	that object is committed, but the objects before it stay committed. Versions and times in the input are ignored.
	*--max-value* raises the limit on one value's JSON from 128M, up to 1.5G.

# READING

*get* _KEY_
	Print a value for people, with bytes in hexadecimal. For scripts, *--raw* prints its exact
	bytes and *--json* prints a slot. *--field* _PATH_ prints only that part, such as header.stamp.

*dump* [_FILE_] [_PATTERN_...]
	Print keys at one generation, as a table or with *--json* as a frame. *--keys* prints only
	names, and *--stale* prints only stale keys. *--hex* prints values in hexadecimal, *--full* does
	not shorten long values, and *--layout* prints the region's structure. *--prometheus* prints numeric values and their ages, in
	up to *--max-series* series. If the first argument or *--file* names a recording or a state
	file, the verb shows the last state in that file.

*watch* [_PATTERN_...]
	Print the present state and then each change, with *--json* as frames. It waits for a bus, and
	follows it across restarts. *--count* ends the verb after that many frames, and *--timeout* ends
	it that long after its start. *--interval* limits how often it looks for changes. *--stale* also prints a key when it turns
	stale. With *--passive* this verb, *log*, *record* and *bridge export* do not count as viewers.

*log* [_PATTERN_...]
	Print the commits that the bus's log still holds, the oldest first. This also works after the
	writer has crashed. Each change is a line with its generation, the time of its commit, its key,
	its version, its writer and its whole value. Deletions and changes of type are shown at their place.
	*--json* prints a frame for each commit. *--follow* goes on with each new commit until a signal.
	It waits for a bus, and follows the bus through a restart and a resize.

	The writer never waits for this verb. If the writer overwrites commits that were not printed
	yet, the verb prints a gap, and then the keys that differ. A value of over 512 bytes may be
	only in its key's history. If it has left that history, a gap names its key and version. If a
	commit was larger than a quarter of the log, the output starts after the last such commit.

*history* _KEY_
	Print the versions that a key still holds, the oldest first. *--json* prints one slot on each line.

*type* _KEY_|_TYPE_
	Print a key's type, or the stored form of a type's text. *--emit* c, c++ or rust prints a
	definition that compiles by itself and asserts its layout. *--name* names the definition. A name that the
	language reserves gets an underscore.

*top* [_PATTERN_...]
	Show live keys with rate, bandwidth, age, viewers and value, every *--interval*. Arrows
	select, Enter shows every field and a sparkline, / filters, s picks the order, r reverses it,
	and q quits. Values over 16 MiB are not shown.

*serve* [_PATTERN_...]
	Serve a live page, JSON and Prometheus metrics over HTTP, and print the URL. The URL has a random
	token, without which no key is shown; scripts send it as "Authorization: Bearer _TOKEN_".
	*--token-file* keeps the token in a file that only you may read, and creates the file if it is missing.
	A token has at least 16 characters, and may have only ASCII letters, digits, "-", ".", "\_" and "~".
	*--no-token* lets in whoever can connect.
	*--listen* is _ADDRESS_:_PORT_, by default 127.0.0.1:7627. *--allow-host*
	lists the host names that are allowed in addition to localhost, with commas between them.
	*--max-series* is as for *dump*.

# SEVERAL BUSES

*dump*, *watch*, *log*, *top*, *serve* and *record* take *--bus* up to 32 times. Each key and each
pattern is then _BUS_/_KEY_. The buses are read one after the other, and not at one moment. A frame of
*watch* or *log* is of one bus. The generation in a frame of *dump* or *serve* is the sum of the buses' generations.

# RECORDINGS AND BACK-UPS

*--from* and *--to* take a time after the file's start such as 90s, a time before its end
such as -10s, or a date of ISO 8601 such as 2026-12-27T14:05. A pattern that matches nothing in the file is
an error. A recording that is cut short can be read up to the cut. *info*, *export*, *replay* and *dump*
also read a state file.

*record* _FILE_ [_PATTERN_...]
	Write the present state and each commit, until a signal, *--duration* or *--size*. *--past*
	starts from the oldest commit in the log, also after a crash. *--exclude* leaves out the keys
	of a pattern, and may be given up to 256 times. Whatever is lost is a gap in the file. The verb then
	says which setting would have avoided that, and exits with 1.

	*--interval* reads on a timer, so the writer never has to wake the recorder. *--compress* uses zstd. *--split*
	goes on in _FILE_.001 and so on, in parts of a size such as 500M or of a time such as 10min.
	*--keep* keeps that many of the newest parts, and deletes the older parts.
	*--force* overwrites an existing file. Only you may read the file and
	its parts.

*info* _FILE_ [_PATTERN_...]
	Check the file, and print its span, its gaps, and each key's count, rate, skipped versions,
	size and type; also as *--json*.

*export* _FILE_ [_PATTERN_...]
	Print every version and gap between *--from* and *--to*. *--format* is csv, or jsonl for one frame on each line.
	If the output goes to a file, only you may read that file, unless everybody may read _FILE_.

*cut* _IN_ _OUT_ [_PATTERN_...]
	Write the state at *--from*, and the frames up to *--to*, as a new recording. *--compress* and
	*--force* are as for *record*.

*replay* _FILE_ [_PATTERN_...]
	Commit the state at *--from*, and then the frames up to *--to* with their timing, under new
	versions. Each value is as old as it was in the recording; a key that had a newer value loses
	its history. *--speed* is a factor, or max for as fast as possible. Ages and maximum ages scale
	with the factor too.
	*--to-buses* sends each key back to the bus that it was recorded from. *--strip* removes a text from the start of each key, and
	*--prefix* adds a text there. *--clock* names an i64 key for the recorded wall-clock time in ns.
	*--loop* starts again from the first state. On a terminal, Space pauses and s plays one commit.

*save* _FILE_ [_PATTERN_...]
	Write the keys at one generation as a state file, which only you may read. The verb replaces an
	earlier state file, and with *--force* it replaces any file. It leaves out ephemeral keys.

*restore* _FILE_
	Put the file's keys back, with their times, in one commit. The verb leaves other keys alone, and
	says how many of them match the patterns that the file was saved with. *--delete* deletes these
	keys. If the file was saved without patterns, *--delete* deletes every key that is not in the file.

# OPERATION

*status*
	Print the writer's state and release, its counters and the log's size, also as *--json* or *--prometheus*. It exits with 0 only
	while a writer is alive. *--wait* waits that long for a writer.

*claims*
	List each claim's holder and standbys, also as *--json*. It needs the right to write.

*clients*
	List the producers, watches and feeds, also as *--json* or *--prometheus*. It shows how full
	each ring is, how many of the bus's commits each feed is behind, and how many it has lost. The
	bus's user and root see every client, and other users see their own.

*ls*
	List the buses of this machine, also as *--json*.

*rm*
	Remove the bus, whose writer must have ended. A state file stays.

*doctor*
	Check space, permissions, leftovers, io_uring, RemoveIPC and each bus's integrity, and say what
	to do. It changes nothing.

*bridge* export|import *--server* _URL_ [_PATTERN_...]
	Mirror keys through NATS, on *--subject*. You can give several URLs, with commas between them.
	An importer keeps the local keys that its patterns
	cover, under *--prefix*, equal to the source's. It refuses to replace keys that it did not import,
	unless *--replace* is given. *--take-over* fences producers that have claimed the mirror's keys.
	An exporter sends a sign of life every *--heartbeat*, and at most one frame in each *--interval*. Log in
	with *--user* and *--password-file*, or *--creds*. *--tls-ca*, *--tls-cert* and *--tls-key* turn
	on TLS, as a _URL_ with tls:// does. The only other scheme is nats://, which is plain text.
	An address without a scheme is refused.

# TYPES

bytes, text and json vary in size. The other types are laid out as in C on x86-64: bool, u8 to u64, i8 to
i64, f32, f64, char[N], arrays such as f32[3][3], and records such as {t:u64,q:f32[4]}.
A length that is left out varies, as in f32[][3]. text, bytes and such arrays can be at any depth, and
a record can have a name, as in robot/Joints{name:text[],position:f64[]}. An integer may have names, as in u8(idle,driving,fault=9). The verbs
print those names, and accept both names and numbers.

# JSON

A slot is {"key", "type", "value"} or {"key", "deleted": true}. Output adds "version", "generation",
"time_ns" (wall-clock) and "size"; and if it is known the "writer", with "name", "uid" and "user". A frame is {"generation", "slots": [...]}. With patterns, its
generation is that of the latest change among their keys. A recording does not keep the version of a
deletion, so *export* gives 0 for it.

These appear only where they apply: "depth" if it is not 4, "max_age_ns" with "stale", "ttl_ns", "skipped" for
versions that were missed, and "raw" with the exact bytes in base64 if "value" cannot express them.
Later releases may add fields.

*log* adds "retyped": true to a slot that has changed its key's type, and with several buses it adds "bus" to the frame.
*export* adds the commit's "time_ns" to the frame. Where changes were lost, both add
"gaps". Each gap has the generations "from" and "to". If only one version was lost, the gap also has
"key" and "version". Any other gap has "bus" if there are several buses. If "from" is 0, another bus has replaced the earlier bus. A frame with "whole": true holds
every key, and replaces all earlier keys. *load* ignores these fields, so it does not delete the
keys that such a frame lacks.

bytes are base64. Floats have their shortest exact form. "NaN", "Infinity", "-Infinity" and integers
from 2^63 up are strings; for floats, *load* also takes those words bare, as Python writes them. A record's padding and a NaN's payload are not kept. Tools that hold numbers as
doubles, such as jq 1.6, round integers above 2^53.

*status* gives "bus", "bus_id" (hexadecimal), "alive", "crashed", "daemon", "writer_pid", "writer_release" (such as "0.3.0"), "epoch"
(writers so far), "generation", "commits" (the same number), "size", "used" and "log_size" (bytes), "slots" (keys),
"max_slots", "watches", "producers" and their sum "clients", "wakes", "refused_frames",
"lost_frames" (frames that were refused for a cause other than a version conflict or a busy claim),
"dropped_frames", "dropped_log_lines", "failovers", "fencings", "saved_generation", "saved_time_ns" and "save_error" (text, or null). *ls* gives a
line for each bus, with "bus", "owner" (the number of the user to whom it belongs), and either "error" or
"alive", "writer_pid", "generation", "size", "used", "slots" and "trusted". "trusted" is false if the
other verbs refuse the bus because of that user. *claims* gives a line for each claim and standby, with "pattern", "state" (holder,
away or standby), "pid", "age_ns", "ephemeral", and where they apply "lease_ns" and "left_ns".
*clients* gives a line for each client, with "id", "kind" (producer, watch or feed), "pid", "name", "uid", "user", "pattern_count"
and the first kilobyte of "patterns". A producer also has "queued" and "ring_size" (bytes), and a feed "behind" and "lost" (commits).
*info* gives "kind", "format", "size", "cut", "start_ns", "end_ns", "frames", "count", "skipped", "gap_count",
"gaps" (the first 1,000, each also with "time_ns") and "keys", each with "key", "type", "count", "rate", "skipped" and "bytes".

# EXIT STATUS

0 done, 1 failed, 2 wrong usage, 3 no such key, 4 timed out, 5 version conflict.

# ENVIRONMENT

*SNAPBUS_BUS*
	The bus, unless *--bus* names one. Default: "default".

*SNAPBUS_DIR*
	Where buses are. Default: /dev/shm.

*SNAPBUS_OWNER*
	The name or number of a user whose buses you trust. In a directory that everybody can write,
	the bus of another ordinary user is refused, unless this variable names that user or the
	bus's group is one of your groups.
	*ls* and *doctor* show such a bus all the same.

*NO_COLOR*
	Turns colour off.

*NATS_USER*, *NATS_PASSWORD*, *NATS_TOKEN*
	The bridge's login.

# SEE ALSO

*snapbusd*(8), *snapbus-bench*(1)
