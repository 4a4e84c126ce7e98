//! Random graphs that a rule's pattern matches, for `rules check`.

mod draw;
mod generate;

use grapline_ir::{CustomOps, DType, NodeId, Op, Operation, PartialShape, Program, Tensor, Value};
use grapline_rewrite::{Action, Analyses, Explanation, Miss, Numerics, PassContext, ProgramEditor, Roots, Rule};

use self::generate::Generator;
use crate::{
    link::{Linked, numerics_of},
    matcher::{Attempt, Mode},
};

/// A `GraphDef` with nothing but a recent producer version.
const EMPTY_GRAPH: &[u8] = b"\x22\x03\x08\xd0\x0f";

/// A graph before and after one rewrite. Both have the same inputs and outputs.
pub struct Instance {
    pub before: Program,
    pub after: Program,
    /// The lowest level at which the rule applied.
    pub numerics: Numerics,
    /// Placeholders, with their dtypes and shapes.
    pub inputs: Vec<(NodeId, DType, Vec<usize>)>,
    pub outputs: Vec<Value>,
    /// Some constant is huge, infinite or NaN.
    pub has_extreme_constant: bool,
    root: NodeId,
}

/// A seeded source of instances of one case.
pub struct Instances {
    rule: &'static Linked,
    case: usize,
    generator: Generator,
    count: usize,
    /// Why the rule declined a graph that was built from its pattern.
    pub last_reason: Option<&'static str>,
}

impl Instances {
    pub fn new(rule: &'static Linked, case: usize, seed: u64) -> Self {
        Self { rule, case, generator: Generator::new(rule, &rule.rule.cases[case], seed), count: 0, last_reason: None }
    }

    /// One try. Most fail, since random operands seldom fit an op and the conditions.
    pub fn draw(&mut self) -> Option<Instance> {
        let (nodes, outputs) = self.generator.graph()?;
        let mut before = Program::decode(&EMPTY_GRAPH.into(), &CustomOps::default()).expect("it is a GraphDef");
        let (graph, mut ids, mut inputs) = (&mut before.graph, Vec::<NodeId>::new(), Vec::new());
        for node in &nodes {
            let operands = Vec::from_iter(node.inputs.iter().map(|&(at, port)| ids[at].output(port)));
            let id = graph.add(node.name, node.operation.clone(), &operands);
            if node.operation.op() == Op::Placeholder {
                graph.preserve(id);
                graph.mark_fed(id);
                inputs.push((id, node.samples[0].dtype(), node.samples[0].shape().to_vec()));
            }
            ids.push(id);
        }
        let root = *ids.last()?;
        let outputs = (0..outputs).map(|port| {
            let identity = Operation::new(Op::Identity).with("T", nodes[ids.len() - 1].samples[port].dtype());
            let id = graph.add("output", identity, &[root.output(port)]);
            graph.preserve(id);
            id.into()
        });
        let is_extreme =
            |tensor: &Tensor| tensor.to_floats().is_some_and(|all| all.iter().any(|it| it.is_nan() || it.abs() > 1e4));
        let has_extreme_constant =
            nodes.iter().any(|node| node.operation.op() == Op::Const && is_extreme(&node.samples[0]));
        let (outputs, numerics) = (outputs.collect(), numerics_of(self.rule.rule.cases[self.case].numerics));
        self.rewritten(Instance {
            after: before.clone(),
            before,
            numerics,
            inputs,
            outputs,
            has_extreme_constant,
            root,
        })
    }

    /// The same graph, with its one input a vector of this length.
    pub fn with_length(&mut self, instance: &Instance, length: usize) -> Option<Instance> {
        let (&[(id, dtype, _)], mut before) = (&instance.inputs[..], instance.before.clone()) else { return None };
        before.graph.set_operation(id, placeholder(dtype, &[length]));
        let (inputs, outputs) = (vec![(id, dtype, vec![length])], instance.outputs.clone());
        self.rewritten(Instance { after: before.clone(), before, inputs, outputs, ..*instance })
    }

    fn rewritten(&mut self, mut instance: Instance) -> Option<Instance> {
        self.count += 1;
        for numerics in [instance.numerics, Numerics::Fast] {
            match self.apply(&mut instance.after, instance.root, numerics) {
                Ok(()) => return Some(Instance { numerics, ..instance }),
                Err(Miss(reason)) if self.is_explaining() => self.last_reason = Some(reason),
                Err(_) => {}
            }
        }
        None
    }

    /// Each reason's text is kept for good, so only a few are asked for.
    fn is_explaining(&self) -> bool {
        self.count.is_power_of_two()
    }

    fn apply(&self, program: &mut Program, root: NodeId, numerics: Numerics) -> Result<(), Miss> {
        let mut context = PassContext { numerics, has_fixed_batch: true, ..PassContext::default() };
        context.trace.explanations.extend(self.is_explaining().then(|| Explanation::of(program.graph[root].name())));
        let rule =
            Rule { name: self.rule.name(), summary: "", numerics, action: Action::Pattern(Roots::Ops(&[]), self.rule) };
        let mut outcome = Ok(());
        let edited = ProgramEditor::new(program, &mut Analyses::default()).edit_graphs(&mut context, |graph| {
            outcome = graph.attempt(&rule, root, |graph| {
                let mut attempt = Attempt::new(self.rule, graph, root, Mode::Checking(self.count));
                attempt.case(&self.rule.rule.cases[self.case]).ok_or_else(|| attempt.reason())
            });
            Ok(())
        });
        edited.expect("there is no deadline");
        outcome
    }
}

fn placeholder(dtype: DType, shape: &[usize]) -> Operation {
    let shape = PartialShape(Some(shape.iter().map(|&size| size as i64).collect()));
    Operation::new(Op::Placeholder).with("dtype", dtype).with("shape", shape)
}
