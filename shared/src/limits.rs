//! The most that furrow accepts.

pub const MIB: u64 = 1 << 20;
pub const ARCHIVE_BYTES: u64 = 256 * MIB;
pub const UNPACKED_BYTES: u64 = 1024 * MIB;
pub const ARCHIVE_ENTRIES: u64 = 100_000;
pub const STATE_BYTES: u64 = 256 * MIB;
/// `furrow.yaml`, a request or a settings file.
pub const DOCUMENT_BYTES: u64 = MIB;
pub const SPEC_BYTES: u64 = 256 << 10;
pub const NESTING_LEVELS: usize = 64;
