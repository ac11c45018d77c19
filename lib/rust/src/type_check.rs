//! Whether a value's type is that of a Rust type, for values that the library has not checked.

use std::any::TypeId;
use std::cell::RefCell;
use std::ffi::CStr;
use std::ptr;

use crate::error::{checked, Result, Text};
use crate::{sys, Accept, Value};

thread_local! {
    /// The types that this thread has asked about, so that only a first check allocates.
    static KNOWN: RefCell<Vec<(TypeId, Accept, String)>> = const { RefCell::new(Vec::new()) };
}

/// `found` is a type as the bus spells it.
pub(crate) fn accepts<T: Value>(accept: Accept, found: &str) -> Result<bool> {
    let id = TypeId::of::<T>();
    let answer = KNOWN.try_with(|known| {
        let known = known.borrow();
        let entry = known.iter().find(|one| (one.0, one.1) == (id, accept));
        entry.map(|(.., wanted)| text_accepts(wanted, found))
    });
    if let Ok(Some(answer)) = answer {
        return Ok(answer);
    }
    let wanted = stored_text(&accept.type_text::<T>())?;
    let answer = text_accepts(&wanted, found);
    // A thread that is ending has no list any more.
    let _ = KNOWN.try_with(|known| known.borrow_mut().push((id, accept, wanted)));
    Ok(answer)
}

/// The rule of `snapbus_key_open()`.
fn text_accepts(wanted: &str, found: &str) -> bool {
    let Some(shared) = wanted.strip_suffix(",...}") else {
        return wanted == found;
    };
    let rest = found.strip_prefix(shared);
    rest.is_some_and(|rest| rest.starts_with([',', '}']) && rest.ends_with('}'))
}

/// A description as the bus spells it.
fn stored_text(description: &str) -> Result<String> {
    let description = Text::new(description)?;
    let mut native = ptr::null_mut();
    // SAFETY: the arguments outlive the call, and the text is copied before its type closes.
    unsafe {
        checked(sys::snapbus_type_open(description.as_ptr(), &mut native))?;
        let text = CStr::from_ptr(sys::snapbus_type_text(native));
        let copy = text.to_string_lossy().into_owned();
        sys::snapbus_type_close(native);
        Ok(copy)
    }
}
