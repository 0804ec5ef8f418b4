//! Whether the disk of an engine on this machine is full. One that dies of it may have no room left to say so.

use std::path::Path;

use mvcheck_sql::EngineError;

use mvcheck_sim::Shortage;

/// An engine frees the file that it could not write. PostgreSQL's largest such file, a WAL segment, has 16 MiB.
const FREE_BYTES_MIN: u64 = 17 << 20;

/// For after a failure that a full disk would explain. A folder that cannot be seen explains nothing.
pub fn check_room(folder: &Path) -> Result<(), EngineError> {
    let Ok(disk) = rustix::fs::statvfs(folder) else { return Ok(()) };
    let free_bytes = disk.f_bavail.saturating_mul(disk.f_frsize);
    let folder = folder.display();
    // Some file systems have no fixed size, or no fixed number of files.
    if disk.f_blocks > 0 && free_bytes < FREE_BYTES_MIN {
        Err(Shortage::Disk.error(format!("the engine failed with {} KiB free in {folder}", free_bytes >> 10)))
    } else if disk.f_files > 0 && disk.f_favail == 0 {
        Err(Shortage::Disk.error(format!("the engine failed with no room for another file in {folder}")))
    } else {
        Ok(())
    }
}
