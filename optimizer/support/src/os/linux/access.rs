//! Who may read and write a file: its owner, its mode and its access control lists.

use std::{
    fs::{File, Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
    path::Path,
};

use rustix::fs::{Access, AtFlags, CWD, XattrFlags, accessat, fremovexattr, fsetxattr, getxattr};

const GROUP: u32 = 0o070;
const OTHERS: u32 = 0o007;
const ACLS: [&str; 2] = ["system.posix_acl_access", "system.posix_acl_default"];

/// A umask for outputs derived from this file or folder. It denies access to those who cannot read the source.
pub fn mask_of(source: &Metadata) -> u32 {
    let needed = if source.is_dir() { 0o111 } else { 0o444 };
    [GROUP, OTHERS].into_iter().filter(|class| source.mode() & needed & class == 0).sum()
}

pub fn create_masked(path: &Path, mask: u32) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o666 & !mask).open(path)
}

pub fn apply_mask(file: &File, mask: u32) {
    if let Some(mode) = file.metadata().ok().map(|it| it.mode()).filter(|mode| mode & mask != 0) {
        set_mode(file, mode & !mask);
    }
}

/// Without the set-user-ID bit and its like, since the copy has another owner.
pub fn copy_mode(source: &Metadata, copy: &File) {
    set_mode(copy, source.mode() & 0o777);
}

/// Copies owner and group as far as permitted. Returns false if the group could not be set.
pub fn copy_owner(earlier: &Metadata, file: &File) -> bool {
    let _ = fchown(file, Some(earlier.uid()), None);
    fchown(file, None, Some(earlier.gid())).is_ok() || file.metadata().is_ok_and(|it| it.gid() == earlier.gid())
}

/// Copies the owner, mode and ACLs of the file that `file` replaces. If some cannot be copied, access is never widened.
pub fn copy_access(earlier: &Path, file: &File) -> io::Result<()> {
    const LARGEST_ACL: usize = 64 << 10;
    let metadata = earlier.metadata()?;
    let (mut keeps_group, mut acl) = (copy_owner(&metadata, file), vec![0; LARGEST_ACL]);
    for name in ACLS {
        match getxattr(earlier, name, &mut acl[..]) {
            Ok(size) => keeps_group &= fsetxattr(file, name, &acl[..size], XattrFlags::empty()).is_ok(),
            // A new file inherits one from its folder.
            Err(_) => _ = fremovexattr(file, name),
        }
    }
    let mode = metadata.mode();
    set_mode(file, if keeps_group { mode } else { mode & (!GROUP | (mode & OTHERS) << 3) });
    Ok(())
}

/// Whether a folder that this user makes can be given the same owner.
pub fn can_keep_owner(earlier: &Metadata) -> bool {
    let user = rustix::process::geteuid();
    user.is_root() || user.as_raw() == earlier.uid()
}

pub fn check_writable(folder: &Path) -> io::Result<()> {
    Ok(accessat(CWD, folder, Access::WRITE_OK | Access::EXEC_OK, AtFlags::EACCESS)?)
}

fn set_mode(file: &File, mode: u32) {
    // Some file systems have no permissions to set.
    let _ = file.set_permissions(Permissions::from_mode(mode & 0o7777));
}
