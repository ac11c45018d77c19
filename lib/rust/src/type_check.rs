//! The library's checks of a value against a Rust type, for values that it has not checked itself.

use std::any::TypeId;
use std::cell::RefCell;
use std::ffi::CStr;
use std::ptr;
use std::rc::Rc;

use crate::error::{checked, Error, Result, Text};
use crate::{sys, Accept, Value};

pub(crate) struct Parsed {
    native: *mut sys::Type,
    text: Box<CStr>,
}

thread_local! {
    /// The types that this thread has asked about, so that only a first check allocates.
    static KNOWN: RefCell<Vec<(TypeId, Accept, Rc<Parsed>)>> = const { RefCell::new(Vec::new()) };
}

/// Whether this thread has asked about T before, and T is exactly that type.
#[inline]
pub(crate) fn is_known_as<T: Value>(found: &CStr) -> bool {
    let wanted = (TypeId::of::<T>(), Accept::Exact);
    let is_known = KNOWN.try_with(|known| {
        let known = known.borrow();
        known
            .iter()
            .any(|one| (one.0, one.1) == wanted && one.2.is(found))
    });
    is_known == Ok(true)
}

pub(crate) fn parsed<T: Value>(accept: Accept) -> Result<Rc<Parsed>> {
    let id = TypeId::of::<T>();
    let found = KNOWN.try_with(|known| {
        let known = known.borrow();
        let entry = known.iter().find(|one| (one.0, one.1) == (id, accept));
        entry.map(|(.., parsed)| Rc::clone(parsed))
    });
    if let Ok(Some(parsed)) = found {
        return Ok(parsed);
    }
    let description = Text::new(accept.type_text::<T>().as_str())?;
    let mut native = ptr::null_mut();
    // SAFETY: the arguments outlive the call.
    checked(unsafe { sys::snapbus_type_open(description.as_ptr(), &mut native) })?;
    // SAFETY: the text lasts as long as the type.
    let text = unsafe { CStr::from_ptr(sys::snapbus_type_text(native)) }.into();
    let parsed = Rc::new(Parsed { native, text });
    // A thread that is ending has no list any more.
    let _ = KNOWN.try_with(|known| known.borrow_mut().push((id, accept, Rc::clone(&parsed))));
    Ok(parsed)
}

impl Parsed {
    /// Whether it is this type, as the bus spells it.
    #[inline]
    pub(crate) fn is(&self, found: &CStr) -> bool {
        *self.text == *found
    }

    pub(crate) fn accepts(&self, found: &str) -> Result<()> {
        let found = Text::new(found)?;
        // SAFETY: the arguments outlive the call.
        checked(unsafe { sys::snapbus_type_accepts(self.native, found.as_ptr()) }).map(drop)
    }

    pub(crate) fn check(&self, bytes: &[u8]) -> Result<()> {
        // SAFETY: it reads only those bytes.
        let result = unsafe { sys::snapbus_type_check(self.native, bytes.as_ptr(), bytes.len()) };
        let outcome = checked(result).map(drop);
        outcome.map_err(|error| Error::new(libc::EBADMSG, &error.to_string()))
    }

    pub(crate) fn convert(&self, found: &str, bytes: &[u8]) -> Result<Vec<u8>> {
        let found = Text::new(found)?;
        let mut made = vec![0; bytes.len()];
        loop {
            let room = made.len();
            // SAFETY: it reads only those bytes, and writes no more than there is room for.
            let size = checked(unsafe {
                let (from, to) = (bytes.as_ptr(), made.as_mut_ptr());
                sys::snapbus_type_convert(self.native, found.as_ptr(), from, bytes.len(), to, room)
            })? as usize;
            made.resize(size, 0);
            if size <= room {
                return Ok(made);
            }
        }
    }
}

impl Drop for Parsed {
    fn drop(&mut self) {
        // SAFETY: it is this object's.
        unsafe { sys::snapbus_type_close(self.native) }
    }
}

/// Spans that shared their bytes could make a small value decode into a vast one.
#[inline]
pub(crate) fn check_spans<T: Value>(bytes: &[u8]) -> Result<()> {
    if !T::HAS_SPANS {
        return Ok(());
    }
    parsed::<T>(Accept::Exact)?.check(bytes)
}
