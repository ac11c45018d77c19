//! A feed's puts and deletions. They look at the library's event only as far as they are asked.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::rc::Rc;
use std::{fmt, slice};

use crate::error::{Error, Result};
use crate::key::decode_copy;
use crate::type_check::{is_known_as, parsed, Parsed};
use crate::{sys, Accept, Identity, Info, Value};

/// A new value of a key.
#[derive(Clone, Debug, PartialEq)]
pub struct Put<'f>(pub(crate) Change<'f>);

/// The deletion of a key.
#[derive(Clone, Debug, PartialEq)]
pub struct Delete<'f>(pub(crate) Change<'f>);

impl Put<'_> {
    /// The key's name.
    pub fn key(&self) -> Cow<'_, str> {
        self.0.key().to_string_lossy()
    }

    /// The value's type, as the bus spells it.
    pub fn type_text(&self) -> Cow<'_, str> {
        self.0.type_text().to_string_lossy()
    }

    /// The value's bytes. They are the feed's copy, and never shared memory.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    /// The value's version, generation and time.
    #[inline]
    pub fn info(&self) -> Info {
        self.0.info()
    }

    /// Whether the key had another type before this put.
    pub fn is_retyped(&self) -> bool {
        self.0.is_retyped()
    }

    /// Who has committed the value, if that is known.
    pub fn writer(&self) -> Option<Identity> {
        self.0.writer()
    }

    /// Whether the value has T's type.
    pub fn holds<T: Value>(&self, accept: Accept) -> bool {
        let is = |wanted: Rc<Parsed>| wanted.is(self.0.type_text());
        let accepts = |wanted: Rc<Parsed>| wanted.accepts(&self.type_text()).is_ok();
        parsed::<T>(Accept::Exact).is_ok_and(is)
            || (accept == Accept::Grown && parsed::<T>(accept).is_ok_and(accepts))
    }

    /// A copy of the value. `EPROTOTYPE`: it has another type. `EBADMSG`: it is not a valid `T`.
    #[inline]
    pub fn value<T: Value>(&self) -> Result<T> {
        if is_known_as::<T>(self.0.type_text()) {
            return decode_copy(self.bytes());
        }
        self.value_accepting(Accept::Exact)
    }

    /// The same. With [`Accept::Grown`] it also takes a record that has gained fields.
    pub fn value_accepting<T: Value>(&self, accept: Accept) -> Result<T> {
        if parsed::<T>(Accept::Exact)?.is(self.0.type_text()) {
            return decode_copy(self.bytes());
        }
        if accept == Accept::Exact {
            return Err(self.wrong_type(&T::type_text()));
        }
        decode_copy(&parsed::<T>(accept)?.convert(&self.type_text(), self.bytes())?)
    }

    #[cold]
    fn wrong_type(&self, wanted: &str) -> Error {
        let (key, found) = (self.key(), self.type_text());
        let message = format!("'{key}' has the type {found:.100}, not {wanted:.100}");
        Error::new(libc::EPROTOTYPE, &message)
    }
}

impl Delete<'_> {
    /// The key's name.
    pub fn key(&self) -> Cow<'_, str> {
        self.0.key().to_string_lossy()
    }

    /// The type that the key had.
    pub fn type_text(&self) -> Cow<'_, str> {
        self.0.type_text().to_string_lossy()
    }

    /// It has the key's last version, or else 0.
    pub fn info(&self) -> Info {
        self.0.info()
    }

    /// Who has deleted the key, if that is known.
    pub fn writer(&self) -> Option<Identity> {
        self.0.writer()
    }
}

#[derive(Clone)]
pub(crate) enum Change<'f> {
    Lent(Lent<'f>),
    Owned(Box<Owned>),
}

/// A put or a deletion of the library's, which lasts unchanged with all that it points to.
#[derive(Clone)]
pub(crate) struct Lent<'f>(&'f sys::Event);

// SAFETY: it is only read, and nothing writes it while it is lent.
unsafe impl Send for Lent<'_> {}
// SAFETY: as above.
unsafe impl Sync for Lent<'_> {}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Owned {
    key: CString,
    type_text: CString,
    bytes: Vec<u8>,
    info: Info,
    is_retyped: bool,
    writer: Option<Identity>,
}

impl<'f> Change<'f> {
    /// # Safety
    /// The event is as [`Lent`] says, for `'f`.
    #[inline]
    pub(crate) unsafe fn lend(native: &'f sys::Event) -> Self {
        Self::Lent(Lent(native))
    }

    pub(crate) fn into_owned(self) -> Change<'static> {
        match self {
            Self::Lent(_) => Change::Owned(Box::new(self.copy())),
            Self::Owned(owned) => Change::Owned(owned),
        }
    }

    fn copy(&self) -> Owned {
        Owned {
            key: self.key().into(),
            type_text: self.type_text().into(),
            bytes: self.bytes().into(),
            info: self.info(),
            is_retyped: self.is_retyped(),
            writer: self.writer(),
        }
    }

    fn key(&self) -> &CStr {
        match self {
            // SAFETY: a put and a deletion have a key.
            Self::Lent(lent) => unsafe { CStr::from_ptr(lent.0.key) },
            Self::Owned(owned) => &owned.key,
        }
    }

    #[inline]
    fn type_text(&self) -> &CStr {
        match self {
            // SAFETY: a put and a deletion have a type.
            Self::Lent(lent) => unsafe { CStr::from_ptr(lent.0.type_text) },
            Self::Owned(owned) => &owned.type_text,
        }
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Lent(lent) if lent.0.kind != sys::EVENT_PUT => &[],
            // SAFETY: a put has a value of that size.
            Self::Lent(lent) => unsafe {
                slice::from_raw_parts(lent.0.value, lent.0.info.size as usize)
            },
            Self::Owned(owned) => &owned.bytes,
        }
    }

    #[inline]
    fn info(&self) -> Info {
        match self {
            Self::Lent(lent) => lent.0.info,
            Self::Owned(owned) => owned.info,
        }
    }

    fn is_retyped(&self) -> bool {
        match self {
            Self::Lent(lent) => lent.0.flags & sys::RETYPED != 0,
            Self::Owned(owned) => owned.is_retyped,
        }
    }

    fn writer(&self) -> Option<Identity> {
        match self {
            // SAFETY: it is null, or lasts as long as the event.
            Self::Lent(lent) => unsafe { lent.0.writer.as_ref() }.copied(),
            Self::Owned(owned) => owned.writer,
        }
    }
}

impl PartialEq for Change<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.copy() == other.copy()
    }
}

impl fmt::Debug for Change<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.copy().fmt(out)
    }
}
