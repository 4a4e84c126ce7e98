//! Messages for failed requests. A server's answer can quote the request's credentials, so none is passed on whole.

use std::{env, error::Error, io, iter};

use object_store::RetryError;

const NO_CREDENTIALS: &str =
    "there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or GOOGLE_APPLICATION_CREDENTIALS";

pub(crate) struct Problem(pub String);

impl From<&str> for Problem {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<object_store::Error> for Problem {
    fn from(error: object_store::Error) -> Self {
        let causes = Vec::from_iter(iter::successors(Some(&error as &(dyn Error + 'static)), |&cause| cause.source()));
        let request = causes.iter().find_map(|cause| cause.downcast_ref::<RetryError>());
        let root = causes.last().map(ToString::to_string).unwrap_or_default();
        let Some(status) = request.and_then(RetryError::status) else {
            let is_for_credentials =
                ["169.254.", "metadata"].iter().any(|host| error.to_string().contains(&format!("//{host}")));
            return Self(match request {
                Some(_) if is_for_credentials => NO_CREDENTIALS.to_owned(),
                Some(request) if request.body().is_some() => "the server reported an error; try again".to_owned(),
                Some(_) => format!("the request failed ({root}); check the endpoint, the region and the network"),
                None => root,
            });
        };
        let code = request.and_then(RetryError::body).and_then(|body| body.split_once("<Code>")?.1.split_once('<'));
        let code =
            code.map(|it| it.0).filter(|code| code.len() < 60 && code.chars().all(|it| it.is_ascii_alphabetic()));
        let advice = match status.as_u16() {
            401 | 403 => "; check the credentials in the environment, and what they may do",
            404 => "; check the name of the bucket",
            412 => ", since an object changed during the run; try again once nothing writes to it",
            _ => "",
        };
        Self(format!(
            "the server answered {status}{}{advice}",
            code.map(|code| format!(" ({code})")).unwrap_or_default()
        ))
    }
}

/// Masks the values of the variables that hold credentials.
pub(crate) fn redacted(text: &str) -> String {
    let is_secret = |name: &str| {
        (name.starts_with("AWS_") || name.starts_with("GOOGLE_"))
            && ["KEY", "SECRET", "TOKEN"].iter().any(|it| name.contains(it))
    };
    let secrets = env::vars_os().filter(|(name, value)| is_secret(&name.to_string_lossy()) && value.len() >= 8);
    secrets.fold(text.to_owned(), |text, (_, value)| text.replace(&*value.to_string_lossy(), "***"))
}
