//! Full and partial device names.

use std::fmt;

/// A device spec such as `/job:worker/task:1/device:CUSTOM:0` or `/cpu:0`. A part that is omitted or `*` is `None`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct DeviceName {
    pub job: Option<String>,
    pub replica: Option<u32>,
    pub task: Option<u32>,
    /// The device type, such as `CPU`.
    pub kind: Option<String>,
    pub index: Option<u32>,
}

impl DeviceName {
    /// `None` where TensorFlow would reject the name.
    pub fn parse(text: &str) -> Option<Self> {
        let mut name = Self::default();
        if matches!(text, "" | "/") {
            return Some(name);
        }
        let Some(path) = text.strip_prefix('/') else {
            let (kind, index) = text.split_once(':').or(matches!(text, "CPU" | "GPU").then_some((text, "*")))?;
            return Some(Self { kind: Some(identifier(kind)??), index: number(index)?, ..name });
        };
        for part in path.split('/') {
            match part.split_once(':')? {
                ("job", job) => name.job = identifier(job)?,
                ("replica", replica) => name.replica = number(replica)?,
                ("task", task) => name.task = number(task)?,
                ("device", device) => {
                    let (kind, index) = device.split_once(':').unwrap_or((device, "*"));
                    (name.kind, name.index) = (identifier(kind)?, number(index)?);
                }
                (kind @ ("cpu" | "CPU" | "gpu" | "GPU"), index) => {
                    (name.kind, name.index) = (Some(kind.to_uppercase()), number(index)?);
                }
                _ => return None,
            }
        }
        Some(name)
    }
}

fn identifier(text: &str) -> Option<Option<String>> {
    let is_valid = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if text == "*" { Some(None) } else { is_valid.then(|| Some(text.to_owned())) }
}

fn number(text: &str) -> Option<Option<u32>> {
    if text == "*" { Some(None) } else { text.parse().ok().filter(|_| !text.starts_with('+')).map(Some) }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.job.iter().try_for_each(|job| write!(f, "/job:{job}"))?;
        self.replica.iter().try_for_each(|replica| write!(f, "/replica:{replica}"))?;
        self.task.iter().try_for_each(|task| write!(f, "/task:{task}"))?;
        match (&self.kind, self.index) {
            (None, None) => Ok(()),
            (Some(kind), None) => write!(f, "/device:{kind}:*"),
            (kind, Some(index)) => write!(f, "/device:{}:{index}", kind.as_deref().unwrap_or("*")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn legacy_and_current_formats_parse() {
        let canonical = |text| DeviceName::parse(text).map(|name| name.to_string());
        assert_eq!(canonical("/cpu:0").unwrap(), "/device:CPU:0");
        assert_eq!(canonical("/task:1/job:worker/device:CUSTOM:0").unwrap(), "/job:worker/task:1/device:CUSTOM:0");
        assert_eq!(canonical("/job:*/replica:2/device:XLA_CPU").unwrap(), "/replica:2/device:XLA_CPU:*");
        assert_eq!(canonical("").unwrap(), "");
        assert_eq!(canonical("CPU:0").unwrap(), "/device:CPU:0");
        for bad in ["gpu0", "device:CPU:0", "/tpu:0", "/job:", "/task:x", "/device:CPU:-1", "/cpu"] {
            assert_eq!(canonical(bad), None, "{bad}");
        }
    }
}
