//! Grappler's passes: their names, their default order, and the RewriterConfig field that turns each on or off.

use grapline_proto::pb::{
    RewriterConfig,
    rewriter_config::{MemOptType, Toggle},
};

/// One of Grappler's passes, whether or not it is registered here.
pub(crate) struct Slot {
    pub pass: &'static str,
    pub field: &'static str,
    pub runs: Runs,
    /// The field's value, as a toggle even if it is of another type.
    pub toggle: fn(&RewriterConfig) -> Toggle,
    /// A field of another type can only be reset, or turned off.
    pub set: fn(&mut RewriterConfig, Toggle),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runs {
    ByDefault,
    WhenAsked,
    /// When asked, and with `--target serving`.
    ForServing,
    /// TensorFlow treats `AGGRESSIVE` as off.
    WhenExactlyOn,
    /// Its result is of use only to the TensorFlow process that runs it.
    InsideTensorFlow,
}

macro_rules! slot {
    ($pass:literal, $field:ident, $runs:ident) => {
        Slot {
            pass: $pass,
            field: stringify!($field),
            runs: Runs::$runs,
            toggle: RewriterConfig::$field,
            set: |config, toggle| config.$field = toggle.into(),
        }
    };
}

pub(crate) const SLOTS: &[Slot] = &[
    Slot {
        pass: "pruning",
        field: "disable_model_pruning",
        runs: Runs::ByDefault,
        toggle: |config| if config.disable_model_pruning { Toggle::Off } else { Toggle::Default },
        set: |config, toggle| config.disable_model_pruning = toggle == Toggle::Off,
    },
    slot!("implementation_selector", implementation_selector, ByDefault),
    slot!("function", function_optimization, ByDefault),
    Slot {
        // As in TensorFlow, turning off the arithmetic pass also turns off this one, which used to be part of it.
        toggle: |config| match (config.common_subgraph_elimination(), config.arithmetic_optimization()) {
            (Toggle::Default, Toggle::Off) => Toggle::Off,
            (own, _) => own,
        },
        ..slot!("common_subgraph_elimination", common_subgraph_elimination, ByDefault)
    },
    slot!("debug_stripper", debug_stripper, WhenExactlyOn),
    slot!("constfold", constant_folding, ByDefault),
    slot!("shape", shape_optimization, ByDefault),
    slot!("auto_mixed_precision", auto_mixed_precision, WhenAsked),
    slot!("auto_mixed_precision_onednn_bfloat16", auto_mixed_precision_onednn_bfloat16, WhenAsked),
    slot!("auto_mixed_precision_mkl", auto_mixed_precision_mkl, WhenAsked),
    slot!("auto_mixed_precision_cpu", auto_mixed_precision_cpu, WhenAsked),
    slot!("pin_to_host", pin_to_host_optimization, InsideTensorFlow),
    slot!("arithmetic", arithmetic_optimization, ByDefault),
    slot!("layout", layout_optimizer, ByDefault),
    // On by default in TensorFlow, but its fused ops are not portable.
    slot!("remap", remapping, ForServing),
    slot!("loop", loop_optimization, ByDefault),
    slot!("dependency", dependency_optimization, ByDefault),
    Slot {
        pass: "memory",
        field: "memory_optimization",
        runs: Runs::InsideTensorFlow,
        toggle: |config| match config.memory_optimization() {
            MemOptType::DefaultMemOpt => Toggle::Default,
            MemOptType::NoMemOpt => Toggle::Off,
            _ => Toggle::On,
        },
        set: |config, toggle| {
            config.set_memory_optimization(match toggle {
                Toggle::Off => MemOptType::NoMemOpt,
                _ => MemOptType::DefaultMemOpt,
            });
        },
    },
    Slot {
        pass: "autoparallel",
        field: "auto_parallel",
        runs: Runs::InsideTensorFlow,
        toggle: |config| if config.auto_parallel.is_some_and(|it| it.enable) { Toggle::On } else { Toggle::Default },
        set: |config, _| config.auto_parallel.iter_mut().for_each(|options| options.enable = false),
    },
    slot!("scoped_allocator", scoped_allocator_optimization, InsideTensorFlow),
];

impl Slot {
    pub fn of(pass: &str) -> Option<&'static Self> {
        SLOTS.iter().find(|slot| slot.pass == pass)
    }

    /// Turns the pass off, and keeps on any other pass that its toggle would also turn off.
    pub fn turn_off_alone(&self, config: &mut RewriterConfig) {
        let others_on = SLOTS.iter().filter(|slot| slot.pass != self.pass && (slot.toggle)(config) != Toggle::Off);
        let others_on: Vec<_> = others_on.collect();
        (self.set)(config, Toggle::Off);
        for slot in others_on {
            if (slot.toggle)(config) == Toggle::Off {
                (slot.set)(config, Toggle::On);
            }
        }
    }

    /// Whether the field is set and contradicts the list in `optimizers`.
    pub fn is_overridden(&self, config: &RewriterConfig) -> bool {
        let mut unset = config.clone();
        (self.set)(&mut unset, Toggle::Default);
        let is_on = matches!((self.toggle)(config), Toggle::On | Toggle::Aggressive);
        unset != *config && is_on != config.optimizers.iter().any(|name| name == self.pass)
    }
}
