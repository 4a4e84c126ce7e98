//! The flags that say which nodes must stay.

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "What must stay (y or y:1; repeat the flag, or separate names by commas)")]
pub struct Names {
    /// An output [default: those of the signatures, or else every node that nothing reads]
    #[arg(long, value_name = "NAME")]
    pub fetch: Vec<String>,
    /// A node that may be fed, so that nothing is assumed about its value. Placeholders are always feeds
    #[arg(long, value_name = "NAME")]
    pub feed: Vec<String>,
    /// Nodes to keep although no output needs them; * and ? are wildcards
    #[arg(long, value_name = "NAME|GLOB")]
    pub keep: Vec<String>,
}
