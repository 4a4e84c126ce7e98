//! Infers the facts that hold for a function's arguments at all of its call sites.

use std::cell::OnceCell;

use grapline_ir::{Graph, Program};
use rustc_hash::FxHashMap;

use super::{calls::Call, functions_keep_values};
use crate::{
    Dim, Fact, Shapes,
    algebra::{Bounds, Symbols},
};

/// Facts about a function's arguments, for [`Shapes::infer_given`]. The default knows nothing.
#[derive(Debug, Clone, Default)]
pub struct Arguments {
    /// Their symbols belong to no symbol table: they only record which dims are equal.
    facts: Vec<Fact>,
    /// Caches [`functions_keep_values`] for the library, so that it is not searched again for each body.
    pub(crate) functions_keep_values: bool,
    pub(crate) has_unknown_batch: bool,
}

impl Arguments {
    /// For a top graph whose placeholders may be fed another batch size than they declare. Only TensorFlow's Python API
    /// checks that.
    pub fn with_unknown_batch() -> Self {
        Self { has_unknown_batch: true, ..Self::default() }
    }

    fn of_site(facts: impl Iterator<Item = Fact>) -> Self {
        let own = |fact: Fact| match fact.handle().map(|handle| handle.map(Dim::known_or_hole)) {
            Some(handle) => fact.with_handle(handle),
            None => fact,
        };
        Self { facts: facts.map(own).collect(), ..Self::default() }
    }

    /// Two dims stay equal if they are equal at both call sites.
    fn join(&self, other: &Self) -> Self {
        let mut pairs = FxHashMap::default();
        let mut pick = |a: Dim, b: Dim| {
            let next = Dim::of_symbol(pairs.len() as u32);
            if a == b && a.known().is_some() { a } else { *pairs.entry((a, b)).or_insert(next) }
        };
        Self { facts: self.facts.iter().zip(&other.facts).map(|(a, b)| a.zip(b, &mut pick)).collect(), ..*self }
    }

    pub(crate) fn instantiate(&self, symbols: &mut Symbols) -> Vec<Fact> {
        let mut made = FxHashMap::default();
        let mut instance = |dim: Dim, bounds| match dim.known() {
            Some(_) => dim,
            None => *made.entry(dim).or_insert_with(|| symbols.fresh(bounds)),
        };
        // Sizes go first, so that a value which equals one is known not to be negative.
        for &size in self.facts.iter().filter_map(Fact::dims).flatten() {
            instance(size, Bounds::SIZE);
        }
        self.facts.iter().map(|fact| fact.map(&mut instance)).collect()
    }
}

/// The [`Arguments`] of each function of a program.
#[derive(Debug, Clone)]
pub struct CallSites {
    /// By function index; `None` until a call site is seen.
    arguments: Vec<Option<Arguments>>,
    unknown: Arguments,
    /// The shapes inferred along the way, by function index. `None` is the top graph.
    shapes: FxHashMap<Option<usize>, Shapes>,
}

impl CallSites {
    /// `is_exported` says which functions may also be called from outside the program, with any arguments.
    ///
    /// The same is assumed of recursive functions, gradient functions, and those referred to by anything but a call.
    pub fn of(program: &Program, is_exported: impl Fn(&str) -> bool) -> Self {
        Self::given(program, &Arguments::default(), is_exported)
    }

    /// Like [`Self::of`], for a top graph that is inferred with `feeds`.
    pub fn given(program: &Program, feeds: &Arguments, is_exported: impl Fn(&str) -> bool) -> Self {
        let functions = program.functions();
        let unknown = Arguments { functions_keep_values: functions_keep_values(program), ..feeds.clone() };
        let mut sites = Self { arguments: vec![None; functions.len()], unknown, shapes: FxHashMap::default() };
        let mut callees = vec![Vec::new(); functions.len()];
        let mut waiting = vec![0usize; functions.len()];
        for (function, callees) in functions.iter().zip(&mut callees) {
            function.for_each_function(&mut |name| callees.extend(program.function_position(name)));
            callees.iter().for_each(|&callee| waiting[callee] += 1);
            let mut open = |name: &str| sites.add(program, name, Arguments::default());
            if is_exported(function.name()) || function.attr("api_implements").is_some() {
                open(function.name());
            }
            function.attrs().iter().for_each(|attr| attr.value().for_each_function(&mut open));
            let defaults = function.signature().attrs().filter_map(|(_, default)| default);
            defaults.for_each(|value| value.for_each_function(&mut open));
            if function.body().is_none() {
                function.for_each_function(&mut open);
            }
        }
        program.gradients().for_each(|(_, name)| sites.add(program, name, Arguments::default()));

        sites.visit(program, None, &program.graph);
        let mut ready: Vec<_> = (0..functions.len()).filter(|&position| waiting[position] == 0).collect();
        while let Some(position) = ready.pop() {
            if let Some(body) = functions[position].body().filter(|_| !callees[position].is_empty()) {
                sites.visit(program, Some(position), &body.graph);
            }
            for &callee in &callees[position] {
                waiting[callee] -= 1;
                ready.extend((waiting[callee] == 0).then_some(callee));
            }
        }
        // These are recursive or called from a recursive function, so some of their call sites were not seen.
        sites.arguments.iter_mut().zip(waiting).filter(|(_, waiting)| *waiting > 0).for_each(|(seen, _)| *seen = None);
        sites
    }

    /// The arguments of the function at this index of [`Program::functions`], as of when this was computed.
    pub fn arguments(&self, position: usize) -> &Arguments {
        self.arguments.get(position).and_then(Option::as_ref).unwrap_or(&self.unknown)
    }

    /// The shapes of a function's body, or of the top graph for `None`, if they were inferred for its calls.
    pub fn take_shapes(&mut self, position: Option<usize>) -> Option<Shapes> {
        self.shapes.remove(&position)
    }

    fn add(&mut self, program: &Program, name: &str, site: Arguments) {
        if let Some(position) = program.function_position(name) {
            let (seen, site) = (&mut self.arguments[position], Arguments { facts: site.facts, ..self.unknown });
            *seen = Some(seen.as_ref().map(|seen| seen.join(&site)).unwrap_or(site));
        }
    }

    fn visit(&mut self, program: &Program, position: Option<usize>, graph: &Graph) {
        let (given, inferred) = (position.map_or(&self.unknown, |at| self.arguments(at)).clone(), OnceCell::new());
        let shapes = || inferred.get_or_init(|| Shapes::infer_given(graph, program, &given));
        for (id, node) in graph.nodes_naming_functions() {
            let inputs = node.inputs().iter().map(|&input| shapes().of(input).clone());
            let (mut called, site) = match Call::of(node) {
                Some(Call::Direct) => (vec![node.op_name()], Arguments::of_site(inputs)),
                Some(Call::OneOf { functions, skipped }) => {
                    (functions.iter().map(|f| f.name.as_str()).collect(), Arguments::of_site(inputs.skip(skipped)))
                }
                // The facts of a loop's outputs hold in every iteration.
                Some(Call::While { condition, body }) => {
                    (vec![&condition.name, &*body.name], Arguments::of_site(shapes().table.outputs(id).iter().cloned()))
                }
                None => Default::default(),
            };
            called.sort_unstable();
            let mut named = Vec::new();
            node.for_each_function(&mut |name| named.push(name));
            named.sort_unstable();
            let only_calls = named == called;
            for name in named {
                self.add(program, name, if only_calls { site.clone() } else { Arguments::default() });
            }
        }
        self.shapes.extend(inferred.into_inner().map(|shapes| (position, shapes)));
    }
}
