//! Path helpers.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use grapline_proto::did_you_mean;

/// Adds a "did you mean" hint to a file-not-found error.
pub(crate) fn with_suggestion(path: &Path, error: io::Error) -> io::Error {
    if error.kind() != io::ErrorKind::NotFound {
        return error;
    }
    let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let siblings = entries(folder_of(path));
    let hint = did_you_mean(&name_of(path), siblings.iter().filter(|other| other.exists()).map(|other| name_of(other)));
    io::Error::other(format!("no such file{hint}"))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries
}

/// Whether it starts with a scheme, as `s3://bucket/model` does.
pub fn is_url(path: &Path) -> bool {
    let is_scheme = |text: &str| !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric());
    path.to_str().and_then(|text| text.split_once("://")).is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// Masks what stands before the `@` of a URL, and its query, since either may be a credential.
pub fn without_credentials(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.to_owned() };
    // A secret key may have a slash, but an object's name does not follow a colon.
    let is_user = |user: &str| user.split('/').next().is_some_and(|first| first.contains(':') || first == user);
    let (user, rest) = rest.rsplit_once('@').filter(|(user, _)| is_user(user)).map_or(("", rest), |it| ("***@", it.1));
    match rest.split_once('?').filter(|(_, query)| query.contains('=')) {
        Some((rest, _)) => format!("{scheme}://{user}{rest}?***"),
        None => format!("{scheme}://{user}{rest}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_in_a_url_are_masked() {
        for (given, masked) in [
            ("s3://key:se/cret@bucket/model", "s3://***@bucket/model"),
            ("gs://token@bucket", "gs://***@bucket"),
            ("https://host/model.pb?X-Amz-Signature=abc", "https://host/model.pb?***"),
            ("s3://bucket/team@home/v?", "s3://bucket/team@home/v?"),
        ] {
            assert_eq!(without_credentials(given), masked);
        }
    }
}
