//! A URL in a bucket, with a client that is configured by the environment.

use std::{env, fmt, path::Path, time::Duration};

use grapline_support::{FileError, human, paths::without_credentials};
use object_store::{
    BackoffConfig, ClientConfigKey, ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey},
    gcp::{GoogleCloudStorageBuilder, GoogleConfigKey},
    path::Path as Key,
};
use tokio::runtime::{Builder, Runtime};

use crate::errors::{Problem, redacted};

/// The size of a download's range, and the least of an upload's part. Each is retried by itself.
pub(crate) const PART_BYTES: u64 = 8 << 20;
pub(crate) const CONCURRENT_PARTS: usize = 6;

/// The progress of a download or an upload.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Transfer<'a> {
    pub url: &'a str,
    pub is_upload: bool,
    pub done_bytes: u64,
    pub total_bytes: u64,
}

impl fmt::Display for Transfer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.is_upload { "uploading" } else { "downloading" };
        write!(f, "{verb} {}: {} of {}", self.url, human::bytes(self.done_bytes), human::bytes(self.total_bytes))
    }
}

pub struct Bucket {
    /// Without a slash at its end.
    pub(crate) url: String,
    pub(crate) key: Key,
    pub(crate) store: Box<dyn ObjectStore>,
    runtime: Runtime,
}

impl Bucket {
    /// It sends no request yet.
    pub fn open(url: &Path) -> Result<Self, FileError> {
        let url = url.to_string_lossy();
        let masked = without_credentials(&url);
        let open = || -> Result<Self, Problem> {
            let (scheme, rest) = url.split_once("://").unwrap_or_default();
            let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
            let connect = match &*scheme.to_ascii_lowercase() {
                "s3" => s3,
                "gs" => gcs,
                _ => return Err("only s3:// and gs:// URLs are supported; download it first".into()),
            };
            if masked != url {
                return Err("give credentials in environment variables, not in the URL".into());
            } else if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it)) {
                return Err("it has no valid bucket name; write s3://BUCKET/PATH or gs://BUCKET/PATH".into());
            }
            let key =
                Key::parse(key).map_err(|_| "a part of its path is empty, . or .., or has a control character")?;
            // It fails only if the program has chosen a provider already.
            #[allow(deprecated, reason = "the other provider needs more than a C compiler on some systems")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let runtime = Builder::new_current_thread().enable_all().build()?;
            Ok(Self { url: url.trim_end_matches('/').to_owned(), key, store: connect(name)?, runtime })
        };
        open().map_err(|problem| FileError::new(format!("cannot use {masked}: {}", redacted(&problem.0))))
    }

    pub(crate) fn read<T>(&self, work: impl Future<Output = Result<T, Problem>>) -> Result<T, FileError> {
        self.wait_for("read", work)
    }

    pub(crate) fn write<T>(&self, work: impl Future<Output = Result<T, Problem>>) -> Result<T, FileError> {
        self.wait_for("write", work)
    }

    fn wait_for<T>(&self, verb: &str, work: impl Future<Output = Result<T, Problem>>) -> Result<T, FileError> {
        let refuse = |problem: Problem| FileError::new(format!("cannot {verb} {}: {}", self.url, redacted(&problem.0)));
        self.runtime.block_on(work).map_err(refuse)
    }

    pub(crate) fn transfer(&self, is_upload: bool, total_bytes: u64) -> Transfer<'_> {
        Transfer { url: &self.url, is_upload, done_bytes: 0, total_bytes }
    }
}

fn retries() -> RetryConfig {
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(5), ..BackoffConfig::default() };
    let attempts = env::var("AWS_MAX_ATTEMPTS").ok().and_then(|text| text.parse::<usize>().ok()).unwrap_or(10);
    RetryConfig { backoff, max_retries: attempts.saturating_sub(1), retry_timeout: Duration::from_secs(180) }
}

/// For the settings that no variable with this prefix gives. A slow link may take long over a part, so it is silence that
/// ends a request.
fn timeouts(prefix: &str) -> impl Iterator<Item = (ClientConfigKey, &'static str)> {
    let all = [(ClientConfigKey::Timeout, "TIMEOUT", "15m"), (ClientConfigKey::ReadTimeout, "READ_TIMEOUT", "60s")];
    let unset = all.into_iter().filter(move |(_, name, _)| env::var_os(format!("{prefix}_{name}")).is_none());
    unset.map(|(key, _, value)| (key, value))
}

fn s3(name: &str) -> Result<Box<dyn ObjectStore>, Problem> {
    let builder = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retries());
    let builder =
        timeouts("AWS").fold(builder, |it, (key, value)| it.with_config(AmazonS3ConfigKey::Client(key), value));
    let endpoint = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
        .iter()
        .find_map(|key| builder.get_config_value(key));
    let builder =
        if endpoint.is_some_and(|url| url.starts_with("http://")) { builder.with_allow_http(true) } else { builder };
    if env::var_os("AWS_PROFILE").is_some() && builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_none() {
        return Err(
            "AWS_PROFILE is not read; run `eval \"$(aws configure export-credentials --format env)\"` first".into()
        );
    }
    Ok(Box::new(builder.build()?))
}

fn gcs(name: &str) -> Result<Box<dyn ObjectStore>, Problem> {
    // A batch delete would need the JSON API as well.
    let builder = GoogleCloudStorageBuilder::from_env()
        .with_bucket_name(name)
        .with_retry(retries())
        .with_disable_bulk_delete(true);
    let mut builder =
        timeouts("GOOGLE").fold(builder, |it, (key, value)| it.with_config(GoogleConfigKey::Client(key), value));
    if let Some(host) = env::var("STORAGE_EMULATOR_HOST").ok().filter(|host| !host.is_empty()) {
        let scheme = if host.contains("://") { "" } else { "http://" };
        builder = builder.with_base_url(&format!("{scheme}{}", host.trim_end_matches('/'))).with_skip_signature(true);
    }
    // The cause may quote the key.
    let refuse =
        |_| "the key file that GOOGLE_APPLICATION_CREDENTIALS or GOOGLE_SERVICE_ACCOUNT gives is missing or not valid";
    Ok(Box::new(builder.build().map_err(refuse)?))
}
