//! Removes dead branches before freezing, where their writes would keep variables from being frozen.

use grapline_ir::{DecodeError, Program};

use super::{anonymous::name_resources, endpoints::Endpoints, usage::Usages, variables::needed_variables};
use crate::{Interface, Model, saved::MetaGraph};

pub(crate) fn simplify_for_freezing<E: From<DecodeError>>(
    model: &mut Model,
    interface: &Interface,
    mut simplify: impl FnMut(&mut Model) -> Result<(), E>,
) -> Result<(), E> {
    model.try_each_graph(|model| {
        if !keeps_variables(model, interface) {
            return Ok(());
        }
        let meta = model.meta.clone();
        // The passes would hide which object a resource belongs to, which freezing needs in order to report it.
        if meta.as_ref().is_some_and(|meta| !name_resources(model.program_mut(), meta).anonymous.is_empty()) {
            return Ok(());
        }
        // Freezing drops the object graph and gradients, so they need not restrict the passes.
        model.meta.iter_mut().for_each(|meta| (meta.is_frozen, meta.def.object_graph_def) = (true, None));
        model.preserve(interface).expect("its names were found");
        let graph = &mut model.program_mut().graph;
        let restores = graph.nodes().filter(|(_, it)| it.op().is_restore());
        graph.fan_out(restores.map(|(id, _)| id)).into_iter().for_each(|id| graph.mark_fed(id));
        simplify(model)?;

        model.program = Program::decode(&model.program.encode().into_bytes(), model.program.custom_ops())?;
        (model.meta, model.analyses, model.fetches) = (meta, Default::default(), Vec::new());
        Ok(())
    })
}

fn keeps_variables(model: &Model, interface: &Interface) -> bool {
    let Ok(given) = interface.resolve(&model.program.graph) else { return false };
    let endpoints = Endpoints::of(&model.program.graph, model.meta.as_ref().unwrap_or(&MetaGraph::default()), &given);
    let variables = needed_variables(&model.program, &Usages::of(&model.program), &endpoints);
    variables.iter().any(|variable| variable.is_kept())
}
