//! Errors, and the conversions of arguments that can fail.

use std::ffi::{c_int, CStr, CString};
use std::time::Duration;
use std::{fmt, io, ptr};

use crate::sys;

/// What each call that can fail returns.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed call: the errno value that `snapbus.h` documents, and its cause.
#[derive(Debug)]
pub struct Error {
    /// Positive. [`Error::kind`] is easier to match.
    pub code: i32,
    /// It can quote keys, so escape it as you would escape them.
    pub message: String,
    /// For a flush or a finish: how many commits the failure is about.
    pub lost: u64,
}

/// The kinds of failure that a program may want to handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no such bus, value or claim.
    NotFound,
    /// The bus was resized or replaced, or a lazy reader has not found it: reopen the reader.
    Stale,
    /// The key has another type.
    WrongType,
    /// A value, or the bus's file, is not valid.
    Invalid,
    /// A name, a type, a size or an option is not allowed.
    BadArgument,
    /// A feed has lost changes.
    Gap,
    /// A key does not have the version that the frame expects.
    VersionConflict,
    /// Another writer owns the bus or has claimed the keys, or this writer has a frame open.
    Busy,
    /// This producer has lost its claims, and can write no more.
    Fenced,
    /// The bus is private or a stranger's, or the key is under another's claim or rule.
    PermissionDenied,
    /// The bus or its file system is full.
    Full,
    /// No daemon serves the bus.
    NotConnected,
    /// Commits may be lost, or their outcome is not known.
    CommitsLost,
    /// A wait has ended at its timeout.
    TimedOut,
    /// An [`Interrupter`](crate::Interrupter) has ended a wait.
    Interrupted,
    /// The writer has outrun a read, or a queue is full. Try again.
    WouldBlock,
    /// Another: see [`Error::code`].
    Other,
}

impl Error {
    /// Its kind, for a `match`.
    pub fn kind(&self) -> ErrorKind {
        match self.code {
            libc::ENOENT => ErrorKind::NotFound,
            libc::ESTALE => ErrorKind::Stale,
            libc::EPROTOTYPE => ErrorKind::WrongType,
            libc::EBADMSG => ErrorKind::Invalid,
            libc::EINVAL | libc::ENAMETOOLONG | libc::EMSGSIZE => ErrorKind::BadArgument,
            libc::ENODATA => ErrorKind::Gap,
            libc::ECANCELED => ErrorKind::VersionConflict,
            libc::EBUSY => ErrorKind::Busy,
            libc::EKEYREVOKED => ErrorKind::Fenced,
            libc::EPERM | libc::EACCES => ErrorKind::PermissionDenied,
            libc::ENOSPC => ErrorKind::Full,
            libc::ENOTCONN => ErrorKind::NotConnected,
            libc::ECONNRESET => ErrorKind::CommitsLost,
            libc::ETIMEDOUT => ErrorKind::TimedOut,
            libc::EINTR => ErrorKind::Interrupted,
            libc::EAGAIN => ErrorKind::WouldBlock,
            _ => ErrorKind::Other,
        }
    }

    #[cold]
    pub(crate) fn new(code: i32, message: &str) -> Self {
        let message = message.to_owned();
        Self {
            code,
            message,
            lost: 0,
        }
    }

    #[cold]
    pub(crate) fn of_last_call(result: c_int) -> Self {
        // SAFETY: the text is this thread's, and stays until its next failure.
        let message = unsafe { CStr::from_ptr(sys::snapbus_error()) };
        Self::new(-result, &message.to_string_lossy())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(Self::from_raw_os_error(error.code).kind(), error)
    }
}

#[inline]
pub(crate) fn checked(result: c_int) -> Result<c_int> {
    if result < 0 {
        return Err(Error::of_last_call(result));
    }
    Ok(result)
}

/// A text for the C library, or its NULL.
pub(crate) struct Text(Option<CString>);

impl Text {
    pub fn new<'a>(text: impl Into<Option<&'a str>>) -> Result<Self> {
        let converted = text.into().map(CString::new).transpose();
        converted
            .map(Self)
            .map_err(|_| Error::new(libc::EINVAL, "a name or a type has a zero byte"))
    }

    pub fn as_ptr(&self) -> sys::Text {
        self.0.as_deref().map_or(ptr::null(), CStr::as_ptr)
    }
}

/// The pointers are valid during the call.
pub(crate) fn with_patterns(
    patterns: &[&str],
    call: impl FnOnce(&[sys::Text]) -> c_int,
) -> Result<c_int> {
    let texts: Result<Vec<_>> = patterns.iter().map(|&one| Text::new(one)).collect();
    let texts = texts?;
    let pointers: Vec<_> = texts.iter().map(Text::as_ptr).collect();
    checked(call(&pointers))
}

/// `Duration::MAX`, and anything above 292 years, is for ever.
#[inline]
pub(crate) fn to_ns(span: Duration) -> i64 {
    span.as_nanos().try_into().unwrap_or(sys::FOREVER)
}

/// For a time on the monotonic clock.
pub(crate) fn time_ns(time: Duration) -> i64 {
    time.as_nanos().try_into().unwrap_or(i64::MAX)
}

/// For an option whose 0 means "the default".
pub(crate) fn option_ns(span: Option<Duration>) -> i64 {
    span.map_or(0, |span| to_ns(span.max(Duration::from_nanos(1))))
}
