snapbusd(8)

# NAME

snapbusd - serve a shared-memory bus for many producers

# SYNOPSIS

*snapbusd* [_OPTION_...]

# DESCRIPTION

snapbusd creates a bus, or takes over an existing bus with its values, and commits the frames of its producers.
It stays in the foreground, logs to standard error, and tells systemd when it is ready. On SIGTERM
or SIGINT it commits what is queued, saves its state, and leaves the last values readable.

# OPTIONS

Sizes take K, M and G, in powers of 1024. Times take ns, us, ms, s, min or m, h and d, or are seconds.

*--bus* _NAME_
	Default: *$SNAPBUS_BUS*, or "default".

*--size* _SIZE_
	The greatest size of the bus, up to 256G. Only the part in use takes memory. Default: the size of
	the existing bus, or 1G.

*--max-slots* _N_
	The greatest number of keys, up to 16777216. Default: the limit of the existing bus, or 65536; fewer if the
	size is small.

*--log-size* _SIZE_
	How many bytes of recent commits the bus keeps for feeds: 4K to 1G, rounded up to a power of
	two. The log takes this memory in addition to *--size*. Default: the log size of the existing
	bus, or a 64th of the size,
	from 256K to 16M; but at most 1M if the file system has under 256M free.

*--mode* _MODE_
	The permissions of the bus: 0600, 0640 or 0644, whatever the umask is.
	Whoever may read may also watch. Default: 0600, or
	0640 with a group.

*--group* _GROUP_
	The group of the bus's files. Default: the writers' group.

*--writers-group* _GROUP_
	Members of this group may be producers. The daemon's user and root may always be producers.
	The members must be able to read
	the bus too.

*--state* _FILE_
	Save the changes of the bus in this file, and restore the bus from the file when there is no bus to take over. A
	damaged file is refused and never overwritten. If the bus exists and the file was not saved
	from it, the file is kept as _FILE_.old, or as _FILE_.old2 and so on if that name is taken. _FILE_.lock keeps a
	second daemon from using the same file, and records a clean stop. A file that cannot be
	replaced, such as a mount point, is refused.

*--save-interval* _TIME_
	The least time between saves that nobody waits for. Default: 5s.

*--io* auto|uring|epoll
	How the daemon waits for events. Default: auto, which uses epoll where io_uring is refused.

*--spin* _TIME_|forever
	Stay awake this long after a frame. While the daemon is awake, producers make no system call.
	The exception is that, among more than 16 producers, a producer that was idle for 10 ms makes
	one system call. Default: 50us.

*--cpu* _N_
	Pin the loop to this processor.

*--max-clients* _N_
	The greatest number of producers and watches. Default: 4096, or a third of the descriptor limit
	if that is less.

*--max-clients-per-user* _N_
	The greatest number of producers and watches of one user. Default: half of *--max-clients*.

*--config* _FILE_
	Read settings from lines such as "size = 64M", with the names of the options above. Comments
	start with # or ; after a blank. A value in quotation marks is taken whole, so quote a file
	name that has those characters. An unknown name is an error. Options on the command line
	override the file.

*--help*, *--version*

# RULES FOR KEYS

After the settings, the file can have sections such as "[keys limit/\*]". Each takes these settings
for the keys that match. For each setting, the longest pattern that has it wins. A frame that breaks
a rule is refused and logged.

*writers-group* = _GROUP_
	Only members may put, delete or claim these keys. This also applies to root and to the daemon's user.

*type* = _TYPE_
	A put of another type is refused.

*depth* = _N_, *max-age* = _TIME_|forever, *ttl* = _TIME_|forever
	Each put gives the key these options.

# RELOADING

On SIGHUP the daemon reads its configuration file again, and applies its rules and these settings:

- *size*
- *max-slots*
- *log-size*
- *save-interval*
- *spin*
- *max-clients*
- *max-clients-per-user*

If any other setting has changed, the daemon logs that the change needs a restart. If the file has an error, the old settings stay in force.
A new *size*, *max-slots* or *log-size* resizes the bus, at a reload or at the daemon's start. Readers
must reopen, and producers wait for the copy. If the keys do not fit, the bus stays as it is.

# ENVIRONMENT

*SNAPBUS_DIR*
	Where buses are. Default: /dev/shm.

# FILES

_/dev/shm/snapbus.NAME_, with _.sock_ and _.lock_
	The region, the socket, and the writer's lock with the claims.

_/etc/snapbus/NAME.conf_
	The settings of the systemd unit snapbusd@NAME.

# SEE ALSO

*snapbus*(1), *snapbus-bench*(1)
