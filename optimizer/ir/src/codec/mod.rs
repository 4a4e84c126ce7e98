//! Binary `GraphDef` to and from the IR. Strings such as `"a:1"` and `"^a"` exist only here.
//!
//! What the IR does not model is kept as bytes, and a node or function that is unchanged is written as it was read.

mod debug_info;
mod edit_function;
mod read_function;
mod read_graph;
mod read_node;
mod write;

use grapline_proto::wire::WireError;

pub use read_graph::split_tensor_name;

/// Field numbers, by message.
pub mod field {
    pub mod graph {
        pub const NODE: u32 = 1;
        pub const LIBRARY: u32 = 2;
        pub const VERSIONS: u32 = 4;
        pub const DEBUG_INFO: u32 = 5;
    }
    pub mod library {
        pub const FUNCTION: u32 = 1;
        pub const GRADIENT: u32 = 2;
        pub const REGISTERED_GRADIENT: u32 = 3;
    }
    pub mod function {
        pub const SIGNATURE: u32 = 1;
        pub const NODE: u32 = 3;
        pub const RET: u32 = 4;
        pub const ATTR: u32 = 5;
        pub const CONTROL_RET: u32 = 6;
        pub const LAST_KNOWN: u32 = 8;
        pub const ARG_ATTR: u32 = 7;
        pub const RESOURCE_ARG_ID: u32 = 8;
        /// The fields that are encoded from the body's graph.
        pub const BODY: [u32; 3] = [NODE, RET, CONTROL_RET];
    }
    pub mod signature {
        pub const NAME: u32 = 1;
        pub const INPUT: u32 = 2;
        pub const OUTPUT: u32 = 3;
        pub const CONTROL_OUTPUT: u32 = 20;
    }
    pub mod node {
        pub const NAME: u32 = 1;
        pub const OP: u32 = 2;
        pub const INPUT: u32 = 3;
        pub const DEVICE: u32 = 4;
        pub const ATTR: u32 = 5;
        pub const DEBUG_INFO: u32 = 6;
        pub const FULL_TYPE: u32 = 7;
    }
}

/// Why bytes are not a usable `GraphDef`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("{cause}, in the field that starts at byte {offset}")]
    Damaged { offset: usize, cause: WireError },
    #[error("node {position} has no {lacking}")]
    Incomplete { position: usize, lacking: &'static str },
    #[error("two nodes are named {0:?}; rename or remove one")]
    DuplicateNode(String),
    #[error("two different functions are named {0:?}; rename or remove one")]
    DuplicateFunction(String),
    #[error("these nodes form a cycle, which no loop accounts for: {}; remove one of its edges", cycle_text(.0))]
    Cycle(Vec<String>),
    #[error("in function {0:?}, {1}")]
    InFunction(String, Box<DecodeError>),
}

fn cycle_text(names: &[String]) -> String {
    const SHOWN: usize = 8;
    let mut steps: Vec<_> = names.iter().take(SHOWN).map(|name| format!("{name:?}")).collect();
    if names.len() > SHOWN {
        steps.push(format!("{} more", names.len() - SHOWN));
    }
    steps.extend(steps.first().cloned());
    steps.join(" -> ")
}
