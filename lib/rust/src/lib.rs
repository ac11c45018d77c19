//! A shared-memory bus of versioned snapshots: a safe, typed API over libsnapbus.
//!
//! The rules and the errors of `snapbus.h` all hold. Start with [`Reader`] or [`Writer`].

#[cfg(feature = "tokio")]
mod async_watch;
mod derived;
mod error;
mod frame;
mod group;
mod key;
#[doc(hidden)]
pub mod layout;
mod reader;
mod snapshot;
mod sys;
mod value;
mod watch;
mod writer;

#[cfg(feature = "tokio")]
pub use async_watch::AsyncWatch;
pub use error::{Error, Result};
pub use frame::{ClaimOptions, Frame, IfTaken};
pub use group::{Group, Keys};
pub use key::{Cursor, Info, Key};
pub use reader::{Accept, Reader};
pub use snapbus_derive::Value;
pub use snapshot::{Item, Snapshot};
pub use value::Value;
pub use watch::{Events, Watch, WatchOptions};
pub use writer::{ConnectOptions, Slot, SlotOptions, Writer, WriterOptions};
