//! Errors, and the conversions of arguments that can fail.

use std::ffi::{c_int, CStr, CString};
use std::time::Duration;
use std::{fmt, io, ptr};

use crate::sys;

pub type Result<T> = std::result::Result<T, Error>;

/// A failed call: the errno value that `snapbus.h` documents, and its cause.
#[derive(Debug)]
pub struct Error {
    pub code: i32,
    /// It can quote keys, so escape it as you would escape them.
    pub message: String,
    /// For a flush or a finish: how many commits the failure is about.
    pub lost: u64,
}

impl Error {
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
pub(crate) fn to_ns(span: Duration) -> i64 {
    span.as_nanos().try_into().unwrap_or(sys::FOREVER)
}

/// For an option whose 0 means "the default".
pub(crate) fn option_ns(span: Option<Duration>) -> i64 {
    span.map_or(0, |span| to_ns(span.max(Duration::from_nanos(1))))
}
