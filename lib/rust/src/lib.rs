//! A shared-memory bus of versioned snapshots: a safe, typed API over libsnapbus.
//!
//! The rules and the errors of `snapbus.h` all hold. Start with [`Reader`] or [`Writer`].

#![warn(missing_docs)]

#[cfg(feature = "tokio")]
mod async_feed;
#[cfg(feature = "tokio")]
mod async_watch;
mod change;
mod derived;
mod error;
mod event;
mod feed;
mod frame;
mod group;
mod identity;
mod in_place;
mod interrupt;
mod key;
#[doc(hidden)]
pub mod layout;
mod reader;
mod snapshot;
#[doc(hidden)]
pub mod spans;
mod status;
mod sys;
mod type_check;
mod value;
mod watch;
mod writer;

#[cfg(feature = "tokio")]
pub use async_feed::AsyncFeed;
#[cfg(feature = "tokio")]
pub use async_watch::AsyncWatch;
pub use change::{Delete, Put};
pub use error::{Error, ErrorKind, Result};
pub use event::{Commit, End, Event, Gap, Position};
pub use feed::{Commits, Feed, FeedOptions, OnGap, Start};
pub use frame::{ClaimOptions, Frame, IfTaken};
pub use group::{Group, Keys, Values};
pub use identity::Identity;
pub use in_place::Shared;
pub use interrupt::Interrupter;
pub use key::{now, Cursor, Info, Key};
pub use reader::{Accept, Reader, ReaderOptions};
pub use snapbus_derive::Value;
pub use snapshot::{Item, Snapshot};
pub use status::Status;
pub use value::Value;
pub use watch::{Events, Watch, WatchOptions};
pub use writer::{ConnectOptions, Slot, SlotOptions, Writer, WriterOptions};
