//! What lowering a model's precision did. Its JSON is the `precision` of a report.

use std::collections::BTreeMap;

use grapline_precision::Precision;
use grapline_support::human::{counted, list};
use serde::Serialize;

/// Which layers compute in fewer bits, and at what cost.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PrecisionReport {
    pub precision: Precision,
    /// `None` if there is no bound.
    pub max_error: Option<f64>,
    /// Whether the bound could be met. If not, the accuracy is the best that any one layer gave.
    pub is_met: bool,
    /// `None` if the model was not run.
    pub accuracy: Option<Accuracy>,
    pub runs: usize,
    /// The inputs that had random values.
    pub made_up_inputs: Vec<String>,
    pub converted_layers: usize,
    pub float_layers: Vec<FloatLayer>,
}

/// How far a model's outputs are from those in `float32`. Each figure is that of the worst output.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// The largest difference, over the output's largest magnitude. For other dtypes than floats, the share of elements
    /// that differ.
    pub error: f64,
    /// The output with that error.
    pub output: String,
    /// The mean over the rows of a float output.
    pub cosine: Option<f64>,
    /// The share of those rows whose largest element is in the same place.
    pub top_class_agreement: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct FloatLayer {
    pub name: String,
    pub op: String,
    pub reason: String,
    /// The model's error with only this layer converted, if that was measured.
    pub error: Option<f64>,
}

impl PrecisionReport {
    /// For the summary and the reports, one line each.
    #[doc(hidden)]
    pub fn notes(&self) -> Vec<String> {
        let (precision, all) = (self.precision, (self.converted_layers + self.float_layers.len()) as u64);
        let mut notes = vec![format!("{} of {} compute in {precision}", self.converted_layers, counted(all, "layer"))];
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        self.float_layers.iter().for_each(|it| by_reason.entry(&it.reason).or_default().push(format!("{:?}", it.name)));
        for (reason, names) in by_reason {
            notes.extend(list(&names, 3).map(|names| format!("float32, since {reason}: {names}")));
        }
        if self.converted_layers == 0 {
            return notes;
        }
        notes.push(self.accuracy.as_ref().map_or("the error was not measured".to_owned(), |it| self.sentence(it)));
        let made_up = list(&Vec::from_iter(self.made_up_inputs.iter().map(|name| format!("{name:?}"))), 4);
        notes.extend(
            made_up.map(|names| format!("{names} had only made-up values; measure on real ones with --inputs")),
        );
        let destination = match precision {
            Precision::Int8 => {
                "the output runs in x86-64 builds of TensorFlow 2.22, on a CPU; it gains most with VNNI or AMX"
            }
            Precision::Bfloat16 => {
                "bfloat16 is faster on a CPU with AMX or AVX-512 BF16, and on newer GPUs; other CPUs can be hundreds of times slower"
            }
            _ => "float16 is faster on a GPU with tensor cores; most CPUs are much slower",
        };
        notes.push(destination.to_owned());
        notes
    }

    fn sentence(&self, Accuracy { error, output, cosine, top_class_agreement }: &Accuracy) -> String {
        let bound = self.max_error.map(|bound| format!(", within --max-error {bound}")).unwrap_or_default();
        let rows = cosine.zip(*top_class_agreement).map(|(cosine, agreement)| {
            format!("; the mean cosine is {cosine:.5}, and the top class agrees in {:.1}% of rows", 100.0 * agreement)
        });
        let runs = counted(self.runs as u64, "run");
        format!("in {runs}, the largest error is {error:.2e}, in {output:?}{bound}{}", rows.unwrap_or_default())
    }
}
