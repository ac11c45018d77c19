//! The figures of a bus.

use crate::{sys, Position};

/// The figures of a bus. The counters are not one consistent snapshot.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Status {
    pub(crate) struct_size: u32,
    flags: u32,
    /// It changes when the bus is restored or created again.
    pub bus_id: u64,
    /// The number of the last commit.
    pub generation: u64,
    /// How many writers the bus has had.
    pub epoch: u64,
    /// The writer's process, in the writer's PID namespace.
    pub writer_pid: u64,
    /// The ceiling, in bytes.
    pub size: u64,
    /// The bytes that are in use.
    pub used: u64,
    /// How many keys the bus can have.
    pub max_slots: u64,
    /// How many keys it has.
    pub slots: u64,
    /// How often the writer has woken a watch or a feed.
    pub wakes: u64,
    /// The watches and feeds that are connected.
    pub watches: u64,
    /// The producers that are connected.
    pub producers: u64,
    /// Frames from fenced producers, or queued behind a refused frame.
    pub dropped_frames: u64,
    /// Frames that the daemon has refused.
    pub refused_frames: u64,
    /// The last generation in the state file.
    pub saved_generation: u64,
    /// When the last save was, on `CLOCK_MONOTONIC`; 0 if there was no save.
    pub saved_time_ns: i64,
    /// The errno value if the last save failed.
    pub save_error: i64,
    /// Add it to a time to get `CLOCK_REALTIME`.
    pub wall_offset_ns: i64,
    /// Frames that were refused, other than for a version or for a claim that was busy.
    pub lost_frames: u64,
    /// Messages that the daemon could not write.
    pub dropped_log_lines: u64,
    /// The bytes of recent commits that feeds can read. They come on top of `size`.
    pub log_size: u64,
    /// Claims that have passed to a standby, or were taken over.
    pub failovers: u64,
    /// Producers that have lost their claims against their will.
    pub fencings: u64,
    /// The release of the writer's snapbus, in which 1.2.3 is 1002003.
    pub writer_release: u64,
}

impl Status {
    /// Whether a writer holds the bus, though it may be suspended.
    pub fn is_writer_alive(&self) -> bool {
        self.flags & sys::ALIVE != 0
    }

    /// The place after the last commit.
    pub fn position(&self) -> Position {
        Position {
            bus_id: self.bus_id,
            generation: self.generation,
        }
    }
}
