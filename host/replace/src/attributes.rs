//! A file's owner, mode and extended attributes.

pub(crate) use self::system::{clear_set_id, imitate};

#[cfg(unix)]
mod system {
    use std::collections::BTreeMap;
    use std::fs::{File, Permissions};
    use std::io;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    use rustix::fs::{fgetxattr, fgetxattr_query, flistxattr, flistxattr_query};

    /// New content must not run with the owner's rights. The kernel clears these bits too, but not for root.
    const SET_ID: u32 = 0o6000;

    /// Gives `new` the owner and mode of `old`. Returns false if the two files still differ, in those or in an
    /// extended attribute such as an access control list.
    pub fn imitate(new: &File, old: &File) -> io::Result<bool> {
        let (made, wanted) = (new.metadata()?, old.metadata()?);
        let has_owner = (made.uid(), made.gid()) == (wanted.uid(), wanted.gid())
            || fchown(new, Some(wanted.uid()), Some(wanted.gid())).is_ok();
        Ok(has_owner
            && new.set_permissions(Permissions::from_mode(wanted.mode() & !SET_ID)).is_ok()
            && extended_attributes(new) == extended_attributes(old))
    }

    pub fn clear_set_id(file: &File) -> io::Result<()> {
        let mode = file.metadata()?.mode();
        if mode & SET_ID != 0 {
            // Only the owner and root may do this. For anyone else, the kernel does it at the first write.
            let _ = file.set_permissions(Permissions::from_mode(mode & !SET_ID));
        }
        Ok(())
    }

    fn extended_attributes(file: &File) -> BTreeMap<Vec<u8>, Vec<u8>> {
        let names = read_sized(flistxattr_query(file), |buffer| flistxattr(file, buffer));
        let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        let value =
            |name: &[u8]| read_sized(fgetxattr_query(file, name), |buffer| fgetxattr(file, name, buffer));
        names.map(|name| (name.to_vec(), value(name))).collect()
    }

    /// Returns no bytes on failure, since these calls fail on a file system without extended attributes.
    fn read_sized(
        size: rustix::io::Result<usize>,
        read: impl Fn(&mut [u8]) -> rustix::io::Result<usize>,
    ) -> Vec<u8> {
        let mut buffer = vec![0; size.unwrap_or(0)];
        let length = read(&mut buffer).unwrap_or(0);
        buffer.truncate(length);
        buffer
    }
}

#[cfg(not(unix))]
mod system {
    use std::fs::File;
    use std::io;

    pub fn imitate(_: &File, _: &File) -> io::Result<bool> {
        Ok(false)
    }

    pub fn clear_set_id(_: &File) -> io::Result<()> {
        Ok(())
    }
}
