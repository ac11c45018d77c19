//! Who has written a value.

use std::fmt;

/// Who has committed a version.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    /// The user id, for which the kernel vouches.
    pub user: u32,
    name: [u8; 56],
}

impl Identity {
    pub(crate) const EMPTY: Self = Self {
        user: 0,
        name: [0; 56],
    };

    /// The name that the writer has chosen itself. It is that of its program by default.
    pub fn name(&self) -> &str {
        let bytes = self.name.split(|&byte| byte == 0).next();
        std::str::from_utf8(bytes.unwrap_or_default()).unwrap_or_default()
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:?} (uid {})", self.name(), self.user)
    }
}
